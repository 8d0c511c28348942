// The spool's clock: the CPU's counter where the kernel trusts it across cores, else nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

#include "cpu.h"
#include "rocproxy/spool.h"

namespace rocproxy::clock {

inline constexpr int64_t kMicrosecond = 1'000;
inline constexpr int64_t kMillisecond = 1'000'000;
inline constexpr int64_t kSecond = 1'000'000'000;

namespace detail {
extern bool use_counter;
}

// Decides what a tick is. Call it once, before the first record.
void choose_source();

int64_t nanoseconds(clockid_t id = CLOCK_BOOTTIME) noexcept;

// Whether a tick is one of `cpu::counter`.
inline bool is_counter() noexcept { return detail::use_counter; }

inline uint64_t ticks() noexcept {
  if (is_counter()) [[likely]] {
    return cpu::counter();
  }
  return nanoseconds();
}

struct Reading {
  uint64_t ticks;
  spool::Anchor anchor;
};

// All clocks at one moment, as nearly as that can be had.
Reading read_all();

}  // namespace rocproxy::clock
