// The numbers of HIP's streams, and which of them are being captured into a graph.
//
// HIP is never asked: a call of ours would show in its log and in other profilers.
#pragma once

#include <cstdint>

#include "base/atomic.h"
#include "base/hash.h"

namespace rocproxy::calls::streams {

// All fields are relaxed. A program that passes a handle to another thread orders the two itself.
struct Entry {
  std::atomic<uint64_t> handle;
  std::atomic<uint32_t> number;   // 0 for the null stream, and for an event or a destroyed stream
  std::atomic<uint32_t> capture;  // the last capture that it joined, which may have ended
};

inline constexpr uint64_t kNull = 0;
inline constexpr uint64_t kLegacy = 1;
inline constexpr uint64_t kPerThread = 2;

namespace detail {
inline constexpr int kSlotBits = 14;
extern Entry table[size_t{1} << kSlotBits];
extern Entry null_stream;
extern std::atomic<uint32_t> open_captures;
Entry& find_or_add(uint64_t handle) noexcept;
}  // namespace detail

// A stream whose creation was not seen gets its number now.
inline Entry& find(uint64_t handle) noexcept {
  if (handle <= kLegacy) return detail::null_stream;
  Entry& entry = detail::table[hash(handle, detail::kSlotBits)];
  if (entry.handle.load(kRelaxed) == handle && entry.number.load(kRelaxed) != 0) [[likely]] {
    return entry;
  }
  return detail::find_or_add(handle);
}

// A handle can recur, and then gets a new number.
uint32_t created(uint64_t handle) noexcept;
void destroyed(Entry& stream) noexcept;

// How many numbers have been given out.
uint64_t count() noexcept;
// Takes back the number of a handle that HIP does not know, if it is the only one since `before`.
void refused(Entry& stream, uint64_t before) noexcept;

inline bool is_any_captured() noexcept { return detail::open_captures.load(kRelaxed) != 0; }
bool is_captured(const Entry& stream) noexcept;
void begin_capture(Entry& stream) noexcept;
void end_capture(const Entry& stream) noexcept;

// A stream joins a capture by waiting for an event that was recorded in it.
void note_record(const Entry& stream, uint64_t event) noexcept;
void note_wait(Entry& stream, uint64_t event) noexcept;

// In a forked child.
void forget() noexcept;

}  // namespace rocproxy::calls::streams
