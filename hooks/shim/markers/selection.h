// Decides what is recorded: pauses, the window of --delay and --duration, and the chosen steps.
#pragma once

#include <cstdint>

#include "markers/context.h"
#include "markers/steps.h"

namespace rocproxy::markers {

// Applies what the launcher asks for. Call it before the first record.
void start_selection();

// For one thread, or with 0 for all, which also undoes the calls for single threads. False if there
// is no memory for it.
bool set_paused(uint64_t tid, bool paused);

// A pushed step is ended by the thread that began it.
Step begin_step(bool is_pushed) noexcept;
void end_step(Step step, bool is_pushed) noexcept;

// How things stand at one end of a range.
struct Coverage {
  // 0 while the thread is recorded. Otherwise a number for the current pause: if both ends have the
  // same one, nothing of the thread was recorded in between.
  uint64_t silence;
  // If both ends have the same number, and not kLeavingOut, nothing was left out in between.
  uint64_t pauses;
};

inline constexpr uint64_t kLeavingOut = UINT64_MAX;

// For a pushed range or a mark of the calling thread, or else for a start/stop range.
Coverage coverage_while_selective(bool is_of_thread) noexcept;

// Changes whenever recording stops for any thread. Read it before asking what is paused, and a
// pause that comes meanwhile shows in one of the two. Acquire: pairs with `set_paused` and the
// launcher.
inline uint64_t pauses_so_far() noexcept {
  return ambient.own_pauses.load(kAcquire) +
         (shared(*ambient.requests.load(kRelaxed)).load(kAcquire) >> spool::kPauseCountShift);
}

// In a forked child, which stays paused if the thread that forked was, and counts its own steps.
void inherit_selection();

}  // namespace rocproxy::markers
