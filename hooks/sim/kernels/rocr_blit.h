// ROCr's three nameless kernels, which fill and copy memory on the runtime's own queues.
#pragma once

#include "abi/aql.h"
#include "gpu/memory.h"

namespace rocproxy::sim {

bool is_rocr_blit(const Memory& memory, uint64_t kernel_object);

// Does the kernel's work on the CPU.
void run_rocr_blit(const Memory& memory, const aql::Dispatch& dispatch, unsigned compute_units);

}  // namespace rocproxy::sim
