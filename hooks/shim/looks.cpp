#include "looks.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "atomic.h"
#include "clock.h"
#include "guest.h"
#include "hsa/api.h"
#include "process.h"
#include "queue/registry.h"
#include "spool/file.h"
#include "waits.h"

namespace rocproxy::looks {
namespace {

using spool::SignalSource;

constexpr int64_t kShortestPause = 100 * clock::kMillisecond;
constexpr int64_t kLongestPause = 500 * clock::kMillisecond;
constexpr int64_t kPausePerCost = 1000;  // a look that takes long comes less often
// Around the read index: the packets that may be waiting, and those that may still run.
constexpr uint64_t kSlotsAhead = 16;
constexpr uint64_t kSlotsBehind = 256;
constexpr uint32_t kSignalsBehind = 16;
constexpr size_t kCopySignals = 128;

struct Board {
  spool::Look look;
  spool::QueueLook queues[spool::kMaxQueues];
  spool::SignalLook signals[spool::kMaxLookSignals];
};
static_assert(sizeof(Board) * spool::kBoards <= spool::kChunkBytes);

struct State {
  Mutex mutex;  // taken before the registry's
  Board* boards = nullptr;
  uint64_t sequence = 0;
  uint32_t turn = 0;
  spool::Look fault{};  // only its fault fields
  int64_t due = 0;      // the service thread's
};

constinit State state;
spool::QueueLook previous[spool::kMaxQueues];  // by the registry's slot
// Relaxed throughout: a handle is only ever given to the kernel, which checks it.
std::atomic<uint64_t> copy_signals[kCopySignals];
std::atomic<uint64_t> copy_turn{0};

// The program may have destroyed the signal, so the kernel reads it for us. The signal is on the
// local side of the call, because the remote side cannot reach memory that a driver has mapped.
bool read_signal(uint64_t handle, int64_t& value) {
  struct {
    int64_t kind;
    int64_t value;
  } fields{};
  const iovec from{hsa::fields_of({handle}), sizeof fields};
  const iovec to{&fields, sizeof fields};
  const bool is_read = process_vm_writev(getpid(), &from, 1, &to, 1, 0) == sizeof fields;
  value = fields.value;
  return is_read && fields.kind == hsa::kUserSignal;
}

// Nothing but the handle and who named it, until `read_signals`. False if there is none to add.
bool want(Board& board, uint64_t handle, SignalSource source, uint32_t waiter = 0) {
  if (handle == 0 || board.look.signals == spool::kMaxLookSignals) return false;
  board.signals[board.look.signals++] = {handle, 0, 0, waiter, source};
  return true;
}

// Relaxed: a producer may be refilling the slot, and then we read a signal that nobody asks about.
// That race is meant, so ThreadSanitizer is not shown it.
template <typename Field>
[[gnu::no_sanitize_thread]] Field peek(const Field& field) {
  return __atomic_load_n(&field, __ATOMIC_RELAXED);
}

const hsa::PacketSignals& signals_at(const registry::Standing& queue, uint64_t index) {
  return reinterpret_cast<const hsa::PacketSignals&>(queue.ring[index & (queue.size - 1)]);
}

void want_awaited(Board& board, const hsa::PacketSignals& packet) {
  // The header is gone from the shadow ring, so only the workgroup tells a dispatch.
  if (peek(packet.workgroup_xy) != 0) {
    want(board, peek(packet.dispatch_dependency), SignalSource::kPacket);
    return;
  }
  for (const uint64_t& signal : packet.dependencies)
    want(board, peek(signal), SignalSource::kPacket);
}

void add_queue(const registry::Standing& queue, void* data) {
  Board& board = *static_cast<Board*>(data);
  const uint64_t now = board.look.ticks;
  spool::QueueLook& last = previous[queue.slot];
  const bool is_new = last.queue != queue.id;
  const bool was_empty = last.reserved == last.consumed && queue.reserved != last.reserved;
  last = {.queue = queue.id,
          .unused = 0,
          .reserved = queue.reserved,
          .submitted = queue.submitted,
          .consumed = queue.consumed,
          .moved = is_new || was_empty || queue.consumed != last.consumed ? now : last.moved,
          .grew = is_new || queue.submitted != last.submitted ? now : last.grew};
  board.queues[board.look.queues++] = last;

  const uint64_t end = std::min(queue.submitted, queue.consumed + kSlotsAhead);
  for (uint64_t index = queue.consumed; index < end; ++index) {
    want_awaited(board, signals_at(queue, index));
  }
}

void add_consumed(const registry::Standing& queue, void* data) {
  Board& board = *static_cast<Board*>(data);
  const uint64_t slots = std::min({queue.consumed, kSlotsBehind, uint64_t{queue.size}});
  uint32_t found = 0;
  for (uint64_t back = 1; back <= slots && found < kSignalsBehind; ++back) {
    const hsa::PacketSignals& packet = signals_at(queue, queue.consumed - back);
    if (want(board, peek(packet.completion), SignalSource::kPacket)) ++found;
    if (back == 1) want_awaited(board, packet);  // hardware may consume a barrier that waits
  }
}

void read_signals(Board& board) {
  uint32_t kept = 0;
  for (spool::SignalLook signal : std::span(board.signals, board.look.signals)) {
    const bool is_read = read_signal(signal.handle, signal.value);
    if (is_read && signal.value <= 0) waits::note_spent(signal.handle, board.look.ticks);
    if (!is_read) signal.value = spool::kUnreadValue;
    signal.spent = waits::last_spent(signal.handle);
    if (is_read || signal.spent != 0) board.signals[kept++] = signal;
  }
  board.look.signals = kept;
}

void fill(Board& board) {
  // The fence keeps the writes below behind this store: pairs with the collector's second read.
  shared(board.look.sequence).store(0, kRelaxed);
  std::atomic_thread_fence(kRelease);
  board.look = state.fault;
  board.look.ticks = clock::ticks();
  // The most telling first, in case the board fills up.
  for (size_t place = 0; place < waits::kWaiters; ++place) {
    const waits::Waiter waiter = waits::waiter(place);
    want(board, waiter.signal, SignalSource::kHost, waiter.tid);
  }
  registry::visit_proxied(add_queue, &board);
  registry::visit_proxied(add_consumed, &board);
  for (const auto& handle : copy_signals) want(board, handle.load(kRelaxed), SignalSource::kCopy);
  read_signals(board);
  // Release: pairs with the collector's first read.
  shared(board.look.sequence).store(++state.sequence, kRelease);
}

// A process that has made no queue and no copy has nothing to show, and spends no chunk.
bool has_boards() {
  if (state.boards != nullptr) return true;
  bool is_used = copy_turn.load(kRelaxed) != 0;
  registry::visit_proxied([](const auto&, void* used) { *static_cast<bool*>(used) = true; },
                          &is_used);
  if (!is_used) return false;
  spool::Chunk label{};
  label.kind = spool::ChunkKind::kLooks;
  const spool::OpenChunk chunk = spool::open_chunk(label);
  if (chunk.entry == nullptr) return false;
  state.boards = reinterpret_cast<Board*>(chunk.bytes);
  for (Board& board : std::span(state.boards, spool::kBoards)) board.look = {};
  // Release: pairs with the collector, which must not take an earlier user's bytes for a look.
  shared(chunk.entry->committed).store(sizeof(Board) * spool::kBoards, kRelease);
  return true;
}

// Takes the look that is kept for an error, after which the process may be aborted at once.
void take_after_error() {
  const Lock lock(state.mutex);
  if (lock && has_boards()) fill(state.boards[spool::kBoards - 1]);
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
  if (lock && has_boards()) fill(state.boards[state.turn ^= 1]);
}

void note_copy_signal(uint64_t handle) noexcept {
  if (handle == 0) return;
  copy_signals[copy_turn.fetch_add(1, kRelaxed) % kCopySignals].store(handle, kRelaxed);
}

void forget() {
  state = {};
  std::ranges::fill(previous, spool::QueueLook{});
  for (auto& handle : copy_signals) handle.store(0, kRelaxed);
  copy_turn.store(0, kRelaxed);
  waits::forget();
}

}  // namespace rocproxy::looks
