// Decides what is recorded: pause and resume, and the window of --delay and --duration.
#pragma once

#include <cstdint>

#include "markers/context.h"

namespace rocproxy::markers {

// Applies the launcher's window. Call it before the first record.
void start_selection();

// For one thread, or with 0 for all, which also undoes the calls for single threads. False if there
// is no memory for it.
bool set_paused(uint64_t tid, bool paused);

// For `silence`.
uint64_t silence_while_selective(uint32_t tid) noexcept;

// 0 while the thread is recorded. Otherwise a number for the current pause: if two calls return the
// same one, nothing of the thread was recorded in between. `tid` is as for `why_unrecorded`; 0 asks
// about all threads.
inline uint64_t silence(uint32_t tid) noexcept {
  return is_selective() ? silence_while_selective(tid) : 0;
}

// In a forked child, which stays paused if the thread that forked was.
void inherit_selection();

}  // namespace rocproxy::markers
