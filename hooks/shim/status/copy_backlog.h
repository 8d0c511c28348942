// The signals of the copies that are not finished. A copy has no read index that would show
// progress. So it counts as making progress whenever an earlier copy finishes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace rocproxy::copy_backlog {

struct Pending {
  uint64_t signal;
  uint64_t noted;     // ticks of the first `update` after it was sent
  uint64_t advanced;  // ticks when an earlier one was last found finished; 0 if never
};

// For any thread that sends a copy.
void note(uint64_t signal) noexcept;

// The signal that was noted `back` places before the last, finished or not; 0 if there is none.
uint64_t recent(size_t back) noexcept;

// Returns those that are still above zero, oldest first. For one thread at a time.
std::span<const Pending> update(uint64_t ticks);

// In a forked child.
void forget();

}  // namespace rocproxy::copy_backlog
