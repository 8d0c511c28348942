// The `context` of a packet or a copy: the range that it is in, or why it is not recorded.
#pragma once

#include <cstdint>

#include "base/atomic.h"
#include "rocproxy/spool.h"

namespace rocproxy::markers {

// What `Ambient` points at while the process has no launcher's word, or has a selection of its own.
inline constinit uint64_t no_requests = 0;
inline constinit uint64_t always_selective = spool::kPausedBit;

// Every reservation reads these, and few calls write them, so they have a cache line to themselves.
struct alignas(64) Ambient {
  std::atomic<uint32_t> newest_started{0};  // the context of the newest open start/stop range
  // A word with kPausedBit if anything may be left out. It is usually the same as `requests`, so
  // that one test covers the launcher's pauses too, and they take effect at once.
  std::atomic<uint64_t*> selective{&no_requests};
  std::atomic<uint64_t*> requests{&no_requests};  // see LaunchCounters::requests
  std::atomic<uint64_t> own_pauses{0};
};

inline constinit Ambient ambient;

// The Unrecorded context that applies to the thread `tid` now, or 0. The thread must be the caller,
// or 0 for one that is unknown.
uint32_t why_unrecorded(uint32_t tid) noexcept;

inline bool is_unrecorded(uint32_t context) noexcept { return context >= spool::kFirstUnrecorded; }

// Relaxed: a program that expects a pause to reach another thread has ordered the two itself.
inline bool is_selective() noexcept {
  return (shared(*ambient.selective.load(kRelaxed)).load(kRelaxed) & spool::kPausedBit) != 0;
}

// Acquire: pairs with the stores in ranges.cpp, so the range is committed before its packets.
inline uint32_t newest_started() noexcept { return ambient.newest_started.load(kAcquire); }

// `pushed` is the context of the thread's innermost pushed range, or 0.
inline uint32_t context_of(uint32_t tid, uint32_t pushed) noexcept {
  if (is_selective()) [[unlikely]] {
    if (const uint32_t cause = why_unrecorded(tid)) return cause;
  }
  return pushed != 0 ? pushed : newest_started();
}

}  // namespace rocproxy::markers
