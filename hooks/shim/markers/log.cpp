#include "markers/log.h"

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "base/guest.h"
#include "base/settings.h"
#include "markers/context.h"
#include "process/process.h"
#include "spool/events.h"
#include "spool/thread_log.h"

namespace rocproxy::markers {
namespace {

using spool::RangeKind;
using spool::RangeRecord;
using spool::RangeTextRecord;

constexpr size_t kMostNameBytes = 4096;
constexpr size_t kTextBytes = sizeof(RangeTextRecord::text);
constexpr uint64_t kIdsAtOnce = 64;                        // so that threads seldom share a counter
constexpr uint64_t kLongestAnchorGap = uint64_t{1} << 30;  // ticks: a second at most

// All three are relaxed: each only has to hold a value that some thread stored.
std::atomic<uint64_t> taken_ids{0};
std::atomic<uint64_t> first_ticks{0};  // 0 until the first range
std::atomic<uint64_t> anchor_due{0};

struct Ids {
  uint64_t last;
  uint64_t end;
};

constinit thread_local Ids ids{};

[[gnu::cold]] bool take_ids() {
  if (!is_tracing()) return false;
  if (ids.end == 0) {
    const PreserveErrno preserve_errno;
    process::start_recording_without_runtime();
    uint64_t none = 0;
    first_ticks.compare_exchange_strong(none, clock::ticks(), kRelaxed);
  }
  ids.last = taken_ids.fetch_add(kIdsAtOnce, kRelaxed);
  ids.end = ids.last + kIdsAtOnce;
  return true;
}

uint64_t next_id() {
  for (;;) {
    if (ids.last == ids.end && !take_ids()) return 0;
    const auto context = static_cast<uint32_t>(++ids.last);
    if (context != 0 && !is_unrecorded(context)) return ids.last;
  }
}

// A process that has not started HSA has no service thread to write anchors. So they are written
// here, as often as in service.cpp.
[[gnu::cold]] void write_anchor(uint64_t ticks) {
  const uint64_t gap = std::min(ticks - first_ticks.load(kRelaxed), kLongestAnchorGap);
  anchor_due.store(ticks + gap, kRelaxed);
  spool::write_anchor();
}

// A name goes into the same chunk as its record, and the two are committed together.
[[gnu::always_inline]] inline bool commit(RangeRecord record, const char* name, size_t length) {
  const size_t pieces = (length + kTextBytes - 1) / kTextBytes;
  const size_t bytes = (1 + pieces) * sizeof record;
  spool::Writer* writer = spool::thread_writer(spool::ChunkKind::kRanges, bytes);
  if (writer == nullptr) {
    spool::count_lost_event();
    return false;
  }
  auto* first = reinterpret_cast<RangeRecord*>(writer->take(bytes));
  cpu::prefetch_for_write(first + 16);  // the collector read these lines last
  auto* piece = reinterpret_cast<RangeTextRecord*>(first + 1);
  for (size_t at = 0; at < length; at += kTextBytes, ++piece) {
    *piece = {RangeKind::kText, {}};
    std::memcpy(piece->text, name + at, std::min(length - at, kTextBytes));
  }
  record.tid = thread_id();
  record.ticks = clock::ticks();
  *first = record;
  if (record.ticks >= anchor_due.load(kRelaxed)) write_anchor(record.ticks);
  writer->commit();
  return true;
}

}  // namespace

uint64_t log_beginning(RangeKind kind, const char* name, uint64_t parent, uint32_t depth,
                       LeftOut left_out) noexcept {
  const uint64_t id = next_id();
  if (id == 0) return 0;
  const RangeRecord record{
      kind, static_cast<uint8_t>(left_out), static_cast<uint16_t>(depth), 0, id, parent, 0};
  return commit(record, name, name != nullptr ? strnlen(name, kMostNameBytes) : 0) ? id : 0;
}

void log_end(uint64_t id, LeftOut left_out, uint64_t step) noexcept {
  commit({RangeKind::kEnd, static_cast<uint8_t>(left_out), 0, 0, id, step, 0}, nullptr, 0);
}

void forget_log() {
  ids = {};
  taken_ids.store(0, kRelaxed);
  anchor_due.store(0, kRelaxed);
}

}  // namespace rocproxy::markers
