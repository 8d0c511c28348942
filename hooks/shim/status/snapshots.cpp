#include "status/snapshots.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "base/atomic.h"
#include "base/clock.h"
#include "base/guest.h"
#include "hsa/api.h"
#include "process/process.h"
#include "queue/registry.h"
#include "spool/file.h"
#include "status/callbacks.h"
#include "status/copy_backlog.h"
#include "status/live_signals.h"
#include "status/waits.h"

namespace rocproxy::snapshots {
namespace {

using spool::SignalSource;

constexpr int64_t kShortestPause = 100 * clock::kMillisecond;
constexpr int64_t kLongestPause = 500 * clock::kMillisecond;
constexpr int64_t kPausePerCost = 1000;  // a snapshot that takes long comes less often
// Around the read index: the packets that may be waiting, and those that may still run.
constexpr uint64_t kSlotsAhead = 16;
constexpr uint64_t kSlotsBehind = 256;
constexpr uint32_t kSignalsBehind = 16;
constexpr size_t kRecentCopySignals = 128;
constexpr size_t kCopySignals = 64;  // of the oldest unfinished copies, and again of the newest

struct SnapshotBuffer {
  spool::Snapshot snapshot;
  spool::QueueSnapshot queues[spool::kMaxQueues];
  spool::SignalSnapshot signals[spool::kMaxSnapshotSignals];
};
static_assert(sizeof(SnapshotBuffer) * spool::kBuffers <= spool::kChunkBytes);

struct State {
  Mutex mutex;  // taken before the registry's
  SnapshotBuffer* buffers = nullptr;
  uint64_t sequence = 0;
  uint32_t turn = 0;
  spool::Snapshot fault{};  // only its fault fields
  int64_t due = 0;          // the service thread's
};

constinit State state;
spool::QueueSnapshot previous[spool::kMaxQueues];  // by the registry's slot
// By the same slot: the lowest `owed_behind` since the queue's read index last rose.
uint64_t least_owed[spool::kMaxQueues];
constexpr uint64_t kNotCounted = UINT64_MAX;

// Adds a signal to the snapshot, and `read_signals` fills in its value later. False if the handle
// is 0 or the snapshot is full.
bool want(SnapshotBuffer& buffer, uint64_t handle, SignalSource source, uint32_t waiter = 0) {
  if (handle == 0 || buffer.snapshot.signals == spool::kMaxSnapshotSignals) return false;
  buffer.signals[buffer.snapshot.signals++] = {handle, 0, 0, 0, waiter, source};
  return true;
}

// Relaxed: a producer may be refilling the slot, and then we only read an irrelevant signal. The
// race is intended, so it is hidden from ThreadSanitizer.
template <typename Field>
[[gnu::no_sanitize_thread]] Field peek(const Field& field) {
  return __atomic_load_n(&field, __ATOMIC_RELAXED);
}

const hsa::PacketSignals& signals_at(const registry::Progress& queue, uint64_t index) {
  return reinterpret_cast<const hsa::PacketSignals&>(queue.ring[index & (queue.size - 1)]);
}

void want_awaited(SnapshotBuffer& buffer, const hsa::PacketSignals& packet) {
  // The shadow ring no longer has the header, so a dispatch is recognised by its workgroup size.
  if (peek(packet.workgroup_xy) != 0) {
    want(buffer, peek(packet.dispatch_dependency), SignalSource::kPacket);
    return;
  }
  for (const uint64_t& signal : packet.dependencies)
    want(buffer, peek(signal), SignalSource::kPacket);
}

uint64_t slots_behind(const registry::Progress& queue) {
  return std::min({queue.consumed, kSlotsBehind, uint64_t{queue.size}});
}

// The sum of the values of the consumed packets' completion signals. Negative values count as 0.
uint64_t owed_behind(const registry::Progress& queue) {
  uint64_t owed = 0;
  for (uint64_t back = slots_behind(queue); back > 0; --back) {
    const uint64_t handle = peek(signals_at(queue, queue.consumed - back).completion);
    owed += std::clamp<int64_t>(live_signals::read(handle).value_or(0), 0, INT32_MAX);
  }
  return owed;
}

// The read index can run ahead of the work, and then only the signals show progress. Only a new low
// counts, because the program may reuse a finished packet's signal elsewhere.
bool has_finished_more(const registry::Progress& queue) {
  uint64_t& least = least_owed[queue.slot];
  if (least == 0) return false;
  const uint64_t before = least;
  least = std::min(least, owed_behind(queue));
  return before != kNotCounted && least < before;
}

void add_queue(const registry::Progress& queue, void* data) {
  SnapshotBuffer& buffer = *static_cast<SnapshotBuffer*>(data);
  const uint64_t now = buffer.snapshot.ticks;
  spool::QueueSnapshot& last = previous[queue.slot];
  const bool is_new = last.queue != queue.id;
  const bool was_empty = last.reserved == last.consumed && queue.reserved != last.reserved;
  const bool has_advanced = is_new || queue.consumed != last.consumed;
  if (has_advanced) least_owed[queue.slot] = kNotCounted;
  const bool has_moved = has_advanced || has_finished_more(queue) || was_empty;
  last = {.queue = queue.id,
          .unused = 0,
          .reserved = queue.reserved,
          .submitted = queue.submitted,
          .consumed = queue.consumed,
          .moved = has_moved ? now : last.moved,
          .grew = is_new || queue.submitted != last.submitted ? now : last.grew};
  buffer.queues[buffer.snapshot.queues++] = last;

  const uint64_t end = std::min(queue.submitted, queue.consumed + kSlotsAhead);
  for (uint64_t index = queue.consumed; index < end; ++index) {
    want_awaited(buffer, signals_at(queue, index));
  }
}

void add_consumed(const registry::Progress& queue, void* data) {
  SnapshotBuffer& buffer = *static_cast<SnapshotBuffer*>(data);
  const uint64_t slots = slots_behind(queue);
  uint32_t found = 0;
  for (uint64_t back = 1; back <= slots && found < kSignalsBehind; ++back) {
    const hsa::PacketSignals& packet = signals_at(queue, queue.consumed - back);
    if (want(buffer, peek(packet.completion), SignalSource::kPacket)) ++found;
    if (back == 1) want_awaited(buffer, packet);  // hardware may consume a barrier that waits
  }
}

// Of the unfinished copies: those that something waits for, the oldest and the newest.
void add_copies(SnapshotBuffer& buffer) {
  const std::span wanted(buffer.signals, buffer.snapshot.signals);
  const std::span<const copy_backlog::Pending> pending =
      copy_backlog::update(buffer.snapshot.ticks);
  for (size_t at = 0; at < pending.size(); ++at) {
    const uint64_t handle = pending[at].signal;
    const bool is_wanted = at < kCopySignals || at + kCopySignals >= pending.size() ||
                           std::ranges::count(wanted, handle, &spool::SignalSnapshot::handle) > 0;
    if (is_wanted && want(buffer, handle, SignalSource::kCopy)) {
      buffer.signals[buffer.snapshot.signals - 1].advanced = pending[at].advanced;
    }
  }
  for (size_t back = 0; back < kRecentCopySignals; ++back) {
    want(buffer, copy_backlog::recent(back), SignalSource::kCopy);
  }
}

void read_signals(SnapshotBuffer& buffer) {
  uint32_t kept = 0;
  for (spool::SignalSnapshot signal : std::span(buffer.signals, buffer.snapshot.signals)) {
    const std::optional<int64_t> value = live_signals::read(signal.handle);
    signal.value = value.value_or(spool::kUnreadValue);
    if (signal.value <= 0) waits::note_spent(signal.handle, buffer.snapshot.ticks);
    signal.spent = waits::last_spent(signal.handle);
    if (value || signal.spent != 0) buffer.signals[kept++] = signal;
  }
  buffer.snapshot.signals = kept;
}

void fill(SnapshotBuffer& buffer) {
  // The fence keeps the writes below behind this store: pairs with the collector's second read.
  shared(buffer.snapshot.sequence).store(0, kRelaxed);
  std::atomic_thread_fence(kRelease);
  buffer.snapshot = state.fault;
  const callbacks::Running callback = callbacks::oldest();
  buffer.snapshot.callback_since = callback.since;
  buffer.snapshot.callback_tid = callback.tid;
  buffer.snapshot.ticks = clock::ticks();
  // The most useful signals come first, in case the buffer fills up.
  for (size_t place = 0; place < waits::kWaiters; ++place) {
    const waits::Waiter waiter = waits::waiter(place);
    want(buffer, waiter.signal, SignalSource::kHost, waiter.tid);
  }
  registry::visit_proxied(add_queue, &buffer);
  registry::visit_proxied(add_consumed, &buffer);
  add_copies(buffer);
  read_signals(buffer);
  // Release: pairs with the collector's first read.
  shared(buffer.snapshot.sequence).store(++state.sequence, kRelease);
}

// A process that has made no queue and no copy has nothing to show, so it gets no chunk.
bool has_buffers() {
  if (state.buffers != nullptr) return true;
  bool is_used = copy_backlog::recent(0) != 0;
  registry::visit_proxied([](const auto&, void* used) { *static_cast<bool*>(used) = true; },
                          &is_used);
  if (!is_used) return false;
  spool::Chunk label{};
  label.kind = spool::ChunkKind::kSnapshots;
  const spool::OpenChunk chunk = spool::open_chunk(label);
  if (chunk.entry == nullptr) return false;
  state.buffers = reinterpret_cast<SnapshotBuffer*>(chunk.bytes);
  for (SnapshotBuffer& buffer : std::span(state.buffers, spool::kBuffers)) buffer.snapshot = {};
  // Release: pairs with the collector, which must not take an earlier user's bytes for a snapshot.
  shared(chunk.entry->committed).store(sizeof(SnapshotBuffer) * spool::kBuffers, kRelease);
  return true;
}

// Takes the snapshot that is kept for an error, after which the process may be aborted at once.
void take_after_error() {
  const Lock lock(state.mutex);
  if (lock && has_buffers()) fill(state.buffers[spool::kBuffers - 1]);
}

hsa::Status on_system_event(const hsa::SystemEvent* event, void* /*unused*/) {
  if (event->type == hsa::kMemoryFaultEvent) {
    if (const Lock lock(state.mutex); lock) {
      state.fault.faulted = 1;
      state.fault.fault_gpu = process::gpu_number(event->agent);
      state.fault.fault_address = event->address;
    }
    take_after_error();
  }
  return hsa::kError;  // not handled: the runtime goes on as it would without us
}

}  // namespace

void hook() {
  live_signals::hook();
  callbacks::hook();
  waits::hook();
  registry::watch_errors(take_after_error);
  hsa::amd_register_system_event_handler(on_system_event, nullptr);
}

void poll() {
  const int64_t now = clock::nanoseconds();
  if (now < state.due) return;
  const int64_t before = clock::nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  const bool is_first = state.due == 0;
  if (!is_first) take();
  const int64_t cost = clock::nanoseconds(CLOCK_THREAD_CPUTIME_ID) - before;
  state.due = now + std::clamp(cost * kPausePerCost, kShortestPause, kLongestPause);
}

void take() {
  const Lock lock(state.mutex);
  if (lock && has_buffers()) fill(state.buffers[state.turn ^= 1]);
}

void note_copy_signal(uint64_t handle) noexcept {
  if (handle != 0) copy_backlog::note(handle);
}

void detach() { live_signals::clear(); }

void forget() {
  state = {};
  std::ranges::fill(previous, spool::QueueSnapshot{});
  copy_backlog::forget();
  callbacks::forget();
  live_signals::forget();
  waits::forget();
}

}  // namespace rocproxy::snapshots
