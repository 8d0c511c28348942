#include "timing/gpu_clock.h"

#include <algorithm>

#include "base/clock.h"
#include "base/guest.h"
#include "base/hash.h"
#include "hsa/api.h"
#include "spool/thread_log.h"

namespace rocproxy::timing {
namespace {

uint64_t system_hertz = clock::kSecond;
int64_t system_offset = 0;

// The runtime's own conversion takes a lock and may call the driver. It is linear, so each thread
// asks about the two ends of a stretch of ticks, 10 ms at 100 MHz, and interpolates.
constexpr int kStretchBits = 20;
constexpr uint64_t kStretchTicks = uint64_t{1} << kStretchBits;

struct Stretch {
  uint64_t gpu;
  uint64_t number;
  int64_t first_ns;
  int64_t length_ns;
};

constexpr size_t kKnownStretches = 8;
constinit thread_local Stretch known[kKnownStretches] = {};

[[gnu::cold]] Stretch ask_runtime(hsa::Agent gpu, uint64_t number) {
  const PreserveErrno preserve_errno;
  uint64_t first = 0;
  uint64_t last = 0;
  // Convert the later end first, because that may make the runtime read its clocks again.
  hsa::amd_profiling_convert_tick_to_system_domain(gpu, (number + 1) * kStretchTicks, &last);
  hsa::amd_profiling_convert_tick_to_system_domain(gpu, number * kStretchTicks, &first);
  const int64_t first_ns = system_to_nanoseconds(first);
  return {gpu.handle, number, first_ns, system_to_nanoseconds(last) - first_ns};
}

int64_t to_nanoseconds(hsa::Agent gpu, uint64_t ticks) {
  const uint64_t number = ticks >> kStretchBits;
  // Two neighbouring stretches of one GPU never share a place.
  Stretch& stretch = known[(number + hash(gpu.handle, 3)) % kKnownStretches];
  if (stretch.number != number || stretch.gpu != gpu.handle) [[unlikely]] {
    stretch = ask_runtime(gpu, number);
  }
  const auto inside = static_cast<int64_t>(ticks % kStretchTicks);
  return stretch.first_ns + (inside * stretch.length_ns >> kStretchBits);
}

}  // namespace

void calibrate() {
  uint64_t hertz = 0;
  hsa::system_get_info(hsa::SystemInfo::kTimestampFrequency, &hertz);
  if (hertz != 0) system_hertz = hertz;
  // Each try bounds the offset from both sides.
  constexpr int kTries = 8;
  system_offset = 0;
  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    uint64_t ticks = 0;
    const int64_t before = clock::nanoseconds();
    hsa::system_get_info(hsa::SystemInfo::kTimestamp, &ticks);
    const int64_t after = clock::nanoseconds();
    least = std::max(least, before - system_to_nanoseconds(ticks));
    most = std::min(most, after - system_to_nanoseconds(ticks));
  }
  // Usually both are the same clock, and then the offset is exactly zero.
  if (least > 0 || most < 0) system_offset = least + (most - least) / 2;
}

int64_t system_to_nanoseconds(uint64_t system_ticks) noexcept {
  const uint64_t whole = system_ticks / system_hertz * clock::kSecond;
  const uint64_t fraction = system_ticks % system_hertz * clock::kSecond / system_hertz;
  return static_cast<int64_t>(whole + fraction) + system_offset;
}

void record_packet_time(uint32_t queue, uint64_t index, hsa::Agent gpu, Stamps stamps) noexcept {
  const int64_t start = to_nanoseconds(gpu, stamps.start);
  const int64_t end = std::max(start, to_nanoseconds(gpu, stamps.end));
  (void)spool::append(spool::ChunkKind::kTimes, spool::TimeRecord{queue, 0, index, start, end});
}

}  // namespace rocproxy::timing
