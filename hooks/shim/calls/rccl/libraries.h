// The copies of RCCL that have been called: where their code lies, and how to ask them.
#pragma once

#include "calls/rccl/communicators.h"
#include "redirect/redirect.h"

namespace rocproxy::calls::rccl::libraries {

// Notes the library that has `function`, unless that has been done.
void meet(redirect::Library library, const void* function) noexcept;

// Whether this is the code of such a library.
bool hold(const void* address) noexcept;

// The arguments of a split do not tell its rank and size, so RCCL is asked.
void ask_for_rank(redirect::Library library, Communicator& communicator) noexcept;

}  // namespace rocproxy::calls::rccl::libraries
