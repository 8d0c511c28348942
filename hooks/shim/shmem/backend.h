// Tells which backend rocSHMEM has started.
//
// It builds its backend in a block from hipHostMalloc, and the constructor allocates more. So at a
// later allocation the block's first word points to a vtable, whose RTTI names the class. That
// needs no symbols, and does not rest on how a version chooses.
#pragma once

#include <cstddef>

namespace rocproxy::shmem::backend {

// Takes every allocation. Blocks are looked at only if `has_rocshmem`. Writes a kShmemBackend fact.
// Returns whether a backend's base class is being constructed, which is when it allocates its heap.
bool note_allocation(void* memory, size_t bytes, bool has_rocshmem);

// In a forked child.
void forget();

}  // namespace rocproxy::shmem::backend
