// ROCTx's functions, for redirecting the libraries that define them.
#pragma once

#include "redirect/redirect.h"

namespace rocproxy::roctx {

extern constinit redirect::Family family;

}  // namespace rocproxy::roctx
