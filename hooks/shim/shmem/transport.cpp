#include "shmem/transport.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu.h"
#include "guest.h"
#include "shmem/image.h"
#include "shmem/layout_check.h"
#include "spool/events.h"
#include "spool/thread_log.h"

namespace rocproxy::shmem {
namespace transport {
namespace {

using spool::ChunkKind;
using spool::ShmemElementRecord;
using spool::ShmemLook;

constexpr size_t kFinalizeSlot = 3;
constexpr size_t kFirstHandler = 5;
// Counted from the vtable's end.
constexpr size_t kPutFromEnd = 11;
constexpr size_t kGetFromEnd = 10;
constexpr size_t kLastAtomicFromEnd = 8;
constexpr size_t kQuietFromEnd = 6;
constexpr size_t kProgressFromEnd = 5;

constexpr uint32_t kTurnsPerHeartbeat = 64;
constexpr size_t kPrefetchBytes = 1024;  // the spool's lines were last touched by the collector
constexpr uint64_t kRecording = UINT64_MAX;

// Written only while the two threads do not run, but for rare changes.
struct alignas(64) Shared {
  void* original[kMostSlots] = {};
  size_t slots = 0;
  bool is_on = false;
  uint32_t queues = 0;
  uint64_t* next_seq = nullptr;  // by ring; the poll thread's
  ShmemLook* look = nullptr;
  PickupListener listener = nullptr;
  // Where the current run of elements that are left out on request began. Relaxed throughout:
  // rocSHMEM's own lock orders each pickup before its submit.
  std::atomic<uint64_t> left_out_from{kRecording};
  std::atomic<bool> has_progress_thread{false};  // only a claim, which orders nothing
};

struct ProgressThread {
  bool is_it;
  uint32_t depth;  // handlers call each other, and only the outermost call is a submit
  uint32_t turns;
};

constinit Shared state;
constinit LayoutCheck check;
alignas(64) constinit ShmemLook unread_look{};
constinit thread_local ProgressThread progress_thread{};

// For a counter with one writer. Release: pairs with the collector, which reads the look before the
// records that it counts.
void raise(uint64_t& counter) { shared(counter).store(counter + 1, kRelease); }

template <typename Function>
Function original(size_t slot) {
  return reinterpret_cast<Function>(state.original[slot]);
}

ShmemLook* open_look() {
  spool::Chunk label{};
  label.kind = ChunkKind::kShmemLook;
  spool::Writer writer;
  if (!writer.advance(label)) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "The spool had no room for rocSHMEM's counters, so commands may be missing "
                      "without being counted.");
    return &unread_look;
  }
  auto* look = std::construct_at(reinterpret_cast<ShmemLook*>(writer.take(sizeof(ShmemLook))));
  writer.commit();
  return look;
}

// The next record of the calling thread, with the lines of a later one on their way; null if the
// spool has no room. `writer` is set to the one that must commit it.
template <typename Record>
Record* take(ChunkKind kind, spool::Writer*& writer) {
  writer = spool::thread_writer(kind, sizeof(Record));
  if (writer == nullptr) return nullptr;
  std::byte* bytes = writer->take(sizeof(Record));
  for (size_t at = 0; at < sizeof(Record); at += 64) {
    cpu::prefetch_for_write(bytes + kPrefetchBytes + at);
  }
  return reinterpret_cast<Record*>(bytes);
}

void record_pickup(const uint8_t* element, uint32_t queue) {
  ShmemLook& look = *state.look;
  const uint64_t index = look.picked_up;
  const uint64_t seq = queue < state.queues ? state.next_seq[queue]++ : 0;
  const uint32_t context = markers::context_of(thread_id(), 0);
  const bool is_left_out = markers::is_unrecorded(context);
  if (is_left_out == (state.left_out_from.load(kRelaxed) == kRecording)) [[unlikely]] {
    state.left_out_from.store(is_left_out ? index : kRecording, kRelaxed);
  }
  check.offer(element, index, queue);
  spool::Writer* writer = nullptr;
  if (is_left_out) [[unlikely]] {
    raise(look.unrecorded[context - spool::kFirstUnrecorded]);
  } else if (auto* record = take<ShmemElementRecord>(ChunkKind::kShmemElements, writer)) {
    record->ticks = clock::ticks();
    std::memcpy(record->element, element, sizeof record->element);
    record->index = index;
    record->seq = seq;
    record->queue = queue;
    record->context = context;
    if (state.listener != nullptr) state.listener(*record);
    writer->commit();
  } else {
    raise(look.lost_elements);
  }
  raise(look.picked_up);
}

[[gnu::always_inline]] inline void record_step(uint64_t index, spool::ShmemStep step,
                                               uint32_t handler) {
  spool::Writer* writer = nullptr;
  if (auto* record = take<spool::ShmemStepRecord>(ChunkKind::kShmemSteps, writer)) {
    *record = {index, clock::ticks(), step, handler};
    writer->commit();
  } else {
    raise(state.look->lost_steps);
  }
}

// The first thread to do the progress thread's work is that thread.
bool on_progress_thread() {
  if (!progress_thread.is_it && state.is_on) [[unlikely]] {
    progress_thread.is_it = !state.has_progress_thread.exchange(true, kRelaxed);
  }
  return progress_thread.is_it;
}

// The arguments mean something only if the slot is putMem's or getMem's.
[[gnu::cold, gnu::noinline]] void compare(size_t slot, uint64_t dst, uint32_t bytes, uint32_t pe,
                                          uint32_t window, uint32_t queue) {
  Reading reading{Direction::kNone, dst, bytes, pe, window, queue};
  if (slot == state.slots - kPutFromEnd) reading.direction = Direction::kPut;
  if (slot == state.slots - kGetFromEnd) reading.direction = Direction::kGet;
  check.compare(reading, *state.look);
}

// Returns whether the element is one to compare.
bool record_submit(size_t slot) {
  ShmemLook& look = *state.look;
  const uint64_t index = look.submitted;
  if (index < state.left_out_from.load(kRelaxed)) {
    record_step(index, spool::ShmemStep::kSubmitted, slot);
  }
  raise(look.submitted);
  return check.wants(index);
}

void insert_request(void* self, const uint8_t* element, uint32_t queue) {
  if (state.is_on) record_pickup(element, queue);
  original<decltype(&insert_request)>(state.slots - 1)(self, element, queue);
}

// Handlers take up to 16 integers and pointers, `this` included. All 16 are passed on: those that a
// handler lacks are words of its caller's stack, which it never looks at.
using Word = uint64_t;
template <size_t Slot>
Word handle(Word self, Word dst, Word src, Word bytes, Word pe, Word window, Word queue, Word a,
            Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i) {
  if (progress_thread.depth++ == 0 && on_progress_thread() && record_submit(Slot)) [[unlikely]] {
    compare(Slot, dst, bytes, pe, window, queue);
  }
  const Word result = original<decltype(&handle<Slot>)>(Slot)(self, dst, src, bytes, pe, window,
                                                              queue, a, b, c, d, e, f, g, h, i);
  --progress_thread.depth;
  return result;
}

void progress(void* self) {
  if (progress_thread.turns++ % kTurnsPerHeartbeat == 0 && on_progress_thread()) {
    shared(state.look->heartbeat).store(clock::ticks(), kRelaxed);  // orders nothing
  }
  ++progress_thread.depth;
  original<decltype(&progress)>(state.slots - kProgressFromEnd)(self);
  --progress_thread.depth;
}

void finalize(void* self) {
  original<decltype(&finalize)>(kFinalizeSlot)(self);
  // Relaxed, both: the progress thread was joined.
  state.has_progress_thread.store(false, kRelaxed);
  if (state.is_on) shared(state.look->heartbeat).store(0, kRelaxed);
}

template <size_t... Slots>
std::array<void*, kMostSlots> handlers(std::index_sequence<Slots...> /*unused*/) {
  return {reinterpret_cast<void*>(&handle<Slots>)...};
}

bool install(const Owner& owner, std::span<void*> vtable) {
  const size_t n = state.slots = vtable.size();
  std::ranges::copy(vtable, state.original);
  std::array<void*, kMostSlots> hooked{};
  std::ranges::copy(vtable, hooked.begin());
  const auto handler = handlers(std::make_index_sequence<kMostSlots - kProgressFromEnd>());
  for (size_t slot = kFirstHandler; slot <= n - kLastAtomicFromEnd; ++slot) {
    hooked[slot] = handler[slot];
  }
  hooked[n - kQuietFromEnd] = handler[n - kQuietFromEnd];
  hooked[n - kProgressFromEnd] = reinterpret_cast<void*>(&progress);
  hooked[n - 1] = reinterpret_cast<void*>(&insert_request);
  hooked[kFinalizeSlot] = reinterpret_cast<void*>(&finalize);
  return overwrite(owner, vtable.data(), {hooked.data(), n});
}

}  // namespace

// The first slot that `install` changes, so that a vtable is never taken for its own original.
bool is_tapped(std::span<void* const> vtable) {
  return vtable.size() > kFinalizeSlot &&
         vtable[kFinalizeSlot] == reinterpret_cast<void*>(&finalize);
}

bool tap(const Owner& owner, std::span<void*> vtable, const spool::Shmem& shmem,
         PickupListener listener) {
  leave_alone();
  std::free(state.next_seq);
  state.next_seq = try_allocate<uint64_t>(shmem.queues).release();
  if (state.next_seq == nullptr || !(is_tapped(vtable) || install(owner, vtable))) return false;
  if (vtable.back() != reinterpret_cast<void*>(&insert_request)) return false;  // half installed
  if (state.look == nullptr) state.look = open_look();
  // What an earlier transport left waiting will never be submitted.
  state.look->submitted = state.look->picked_up;
  check.start(shmem.layout, state.look->picked_up);
  state.queues = shmem.queues;
  state.listener = listener;
  state.has_progress_thread.store(false, kRelaxed);
  state.is_on = true;
  return true;
}

void leave_alone() { state.is_on = false; }

// The hooks stay in the vtable, so they keep their originals.
void forget() {
  leave_alone();
  state.look = nullptr;
  progress_thread.is_it = false;
}

}  // namespace transport

bool is_progress_thread() noexcept { return transport::progress_thread.is_it; }

void record_completion(uint64_t index) noexcept {
  if (transport::state.is_on) transport::record_step(index, spool::ShmemStep::kCompleted, 0);
}

}  // namespace rocproxy::shmem
