// What the program's own waits reveal about its signals.
//
// A value alone cannot tell a packet that still runs from one that finished, and whose signal was
// then set again or reused. But if a wait saw the signal at zero in between, the packet has
// finished.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocproxy::waits {

struct Waiter {
  uint64_t signal;  // 0 if the place is free
  uint32_t tid;
};
inline constexpr size_t kWaiters = 256;

void hook();

// A thread that is in hsa_signal_wait now. The answer may be stale. `place` is below kWaiters.
Waiter waiter(size_t place) noexcept;

void note_spent(uint64_t signal, uint64_t ticks) noexcept;
// When the signal was last seen at or below zero; 0 if never, or if that is forgotten.
uint64_t last_spent(uint64_t signal) noexcept;

// In a forked child.
void forget();

}  // namespace rocproxy::waits
