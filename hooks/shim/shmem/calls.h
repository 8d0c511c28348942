// Records rocSHMEM's host calls, whether they are seen by name or through MPI.
#pragma once

#include <cstdint>

#include "rocproxy/spool.h"

namespace rocproxy::shmem::calls {

// Stands for a call that has no record.
inline constexpr uint64_t kUnrecorded = UINT64_MAX;

// Commits a call, of which the caller has set `function` and `arguments`. Returns its index.
uint64_t begin(spool::ShmemCallRecord& record) noexcept;
void end(uint64_t index) noexcept;

// This process's PE, for backends of which the tap cannot tell it.
void set_pe(int32_t pe) noexcept;

// Says in the trace which calls are missing, or lack their names.
void note(const char* sentence);

// True inside a patched function, whose one record stands for all that it calls.
inline constinit thread_local bool is_in_named_call = false;

}  // namespace rocproxy::shmem::calls
