// The hooks on rocSHMEM's progress thread, which carries out each element.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocproxy::shmem::submits {

// What stands in for the handler in this slot.
void* handler(size_t slot);

// Stands in for progress.
void progress(void* self);

// True on the progress thread of a tapped rocSHMEM, whose MPI calls only repeat the elements.
bool is_progress_thread() noexcept;

// Records that the element with this index is done. For the progress thread.
void record_completion(uint64_t index) noexcept;

// In a forked child.
void forget();

}  // namespace rocproxy::shmem::submits
