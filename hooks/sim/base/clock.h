// The simulated GPU's clock.
#pragma once

#include <cstdint>
#include <ctime>

namespace rocproxy::sim {

// It runs at 100 MHz from an epoch of its own, so that an untranslated tick is visibly wrong.
using Ticks = uint64_t;
constexpr uint64_t kTickNs = 10;
constexpr Ticks kTickEpoch = 1ULL << 40;
constexpr uint64_t kNsPerSecond = 1'000'000'000;

inline uint64_t clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * kNsPerSecond + static_cast<uint64_t>(time.tv_nsec);
}

constexpr Ticks ticks_at(uint64_t boottime_ns) { return kTickEpoch + boottime_ns / kTickNs; }

inline Ticks now() { return ticks_at(clock_ns(CLOCK_BOOTTIME)); }

}  // namespace rocproxy::sim
