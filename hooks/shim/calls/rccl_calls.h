// Records RCCL's calls among HIP's. Its symbols are redirected in the same way.
//
// The launches, events and polls that RCCL makes during a call get no records: their packets belong
// to RCCL's call. Its other HIP calls are recorded, and marked as RCCL's.
#pragma once

#include "redirect/redirect.h"

namespace rocproxy::calls::rccl {

extern redirect::Family family;

}  // namespace rocproxy::calls::rccl
