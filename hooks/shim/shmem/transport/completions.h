// Finds the command that a call of rocSHMEM's Queue::notify completes.
#pragma once

#include <cstdint>

#include "rocproxy/shmem_plan.h"
#include "rocproxy/spool.h"

namespace rocproxy::shmem::completions {

// Starts to remember commands, by what this form of notify is told. False without the memory.
bool start(ShmemPatchRole form);

// For the poll thread.
void expect(const spool::ShmemElementRecord& record);

// For the progress thread, with notify's arguments after `this`, before the GPU is told.
void notified(uint64_t first, uint64_t second) noexcept;

}  // namespace rocproxy::shmem::completions
