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
using spool::ShmemStep;
using spool::ShmemStepRecord;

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
  uint32_t usual_queues = 0;  // `queues`, or 0 if every pickup needs the careful path
  uint32_t queues = 0;
  uint64_t* next_seq = nullptr;  // by ring; the poll thread's
  ShmemLook* look = nullptr;
  PickupListener listener = nullptr;
  // Where the current run of elements that are left out on request began. Relaxed throughout:
  // rocSHMEM's own lock orders each pickup before its submit.
  std::atomic<uint64_t> left_out_from{kRecording};
  std::atomic<bool> has_progress_thread{false};  // only a claim, which orders nothing
};

// What one of rocSHMEM's two threads writes to.
struct alignas(64) Lane {
  spool::Writer writer;
};

// Handlers call each other, and only the progress thread's outermost call is a submit.
enum class Place : uint8_t { kOutside, kBetweenCalls, kInCall };

struct ProgressThread {
  Place place;  // kOutside: in no hook, and not known to be the progress thread
  bool is_it;
  uint32_t turns;
};

constinit Shared state;
constinit Lane pickups;
constinit Lane submits;
constinit LayoutCheck check;
alignas(64) constinit ShmemLook unread_look{};
constinit thread_local ProgressThread progress_thread{};

// For a counter with one writer. Release: pairs with the collector, which reads the look before the
// records that it counts.
void publish(uint64_t& counter, uint64_t value) { shared(counter).store(value, kRelease); }
void raise(uint64_t& counter) { publish(counter, counter + 1); }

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

// Each hook has a usual path, which calls nothing but rocSHMEM and reads no field twice, and a
// careful one for all other cases. With one path for both, an element costs half as much again.

template <typename Record>
bool make_room(spool::Writer& writer, ChunkKind kind) {
  spool::Chunk label{};
  label.kind = kind;
  return writer.has_room(sizeof(Record)) || writer.advance(label);
}

// The next record, with the lines of a later one on their way. There must be room for it.
template <typename Record>
[[gnu::always_inline]] inline Record& take(spool::Writer& writer) {
  std::byte* bytes = writer.take(sizeof(Record));
#pragma GCC unroll 4
  for (size_t at = 0; at < sizeof(Record); at += 64) {
    cpu::prefetch_for_write(bytes + kPrefetchBytes + at);
  }
  return *reinterpret_cast<Record*>(bytes);
}

struct Pickup {
  uint64_t ticks;
  uint64_t index;
  uint64_t seq;
  uint32_t queue;
  uint32_t context;
};

[[gnu::always_inline]] inline void fill(ShmemElementRecord& record, const uint8_t* element,
                                        Pickup pickup) {
  std::memcpy(record.element, element, sizeof record.element);
  record.ticks = pickup.ticks;
  record.index = pickup.index;
  record.seq = pickup.seq;
  record.queue = pickup.queue;
  record.context = pickup.context;
}

void record_pickup(const uint8_t* element, uint32_t queue) {
  ShmemLook& look = *state.look;
  const uint64_t index = look.picked_up;
  const uint64_t seq = queue < state.queues ? state.next_seq[queue]++ : 0;
  const uint32_t context = markers::context_of(thread_id(), 0);
  const bool is_left_out = markers::is_unrecorded(context);
  if (is_left_out == (state.left_out_from.load(kRelaxed) == kRecording)) {
    state.left_out_from.store(is_left_out ? index : kRecording, kRelaxed);
  }
  if (check.is_due(element, index)) check.sample(element, index, queue);
  if (is_left_out) {
    raise(look.unrecorded[context - spool::kFirstUnrecorded]);
  } else if (make_room<ShmemElementRecord>(pickups.writer, ChunkKind::kShmemElements)) {
    auto& record = take<ShmemElementRecord>(pickups.writer);
    fill(record, element, {clock::ticks(), index, seq, queue, context});
    if (state.listener != nullptr) state.listener(record);
    pickups.writer.commit();
  } else {
    raise(look.lost_elements);
  }
  raise(look.picked_up);
}

// Marks a hook's call into rocSHMEM. The first thread to do the progress thread's work is that
// thread.
class CarefulCall {
 public:
  CarefulCall() : is_outermost_(progress_thread.place != Place::kInCall) {
    if (is_outermost_ && !progress_thread.is_it && state.is_on) {
      progress_thread.is_it = !state.has_progress_thread.exchange(true, kRelaxed);
    }
    progress_thread.place = Place::kInCall;
  }
  CarefulCall(const CarefulCall&) = delete;
  CarefulCall& operator=(const CarefulCall&) = delete;
  ~CarefulCall() {
    if (!is_outermost_) return;
    const bool can_hurry = progress_thread.is_it && clock::is_counter();
    progress_thread.place = can_hurry ? Place::kBetweenCalls : Place::kOutside;
  }

  [[nodiscard]] bool is_the_progress_threads_own() const {
    return is_outermost_ && progress_thread.is_it;
  }

 private:
  bool is_outermost_;
};

// The arguments mean something only if the slot is putMem's or getMem's.
void record_submit(size_t slot, uint64_t dst, uint32_t bytes, uint32_t pe, uint32_t window,
                   uint32_t queue) {
  ShmemLook& look = *state.look;
  const uint64_t index = look.submitted;
  if (index < state.left_out_from.load(kRelaxed)) {
    if (make_room<ShmemStepRecord>(submits.writer, ChunkKind::kShmemSteps)) {
      take<ShmemStepRecord>(submits.writer) = {index, clock::ticks(), ShmemStep::kSubmitted,
                                               static_cast<uint32_t>(slot)};
      submits.writer.commit();
    } else {
      raise(look.lost_steps);
    }
  }
  raise(look.submitted);
  if (!check.wants(index)) return;
  Reading reading{Direction::kNone, dst, bytes, pe, window, queue};
  if (slot == state.slots - kPutFromEnd) reading.direction = Direction::kPut;
  if (slot == state.slots - kGetFromEnd) reading.direction = Direction::kGet;
  check.compare(reading, look);
}

[[gnu::noinline]] void insert_carefully(void* self, const uint8_t* element, uint32_t queue) {
  if (state.is_on) record_pickup(element, queue);
  original<decltype(&insert_carefully)>(state.slots - 1)(self, element, queue);
}

void insert_request(void* self, const uint8_t* element, uint32_t queue) {
  spool::Writer writer = pickups.writer;
  if (queue >= state.usual_queues || markers::is_selective() ||
      state.left_out_from.load(kRelaxed) != kRecording ||
      !writer.has_room(sizeof(ShmemElementRecord)) || check.is_due(element, state.look->picked_up))
      [[unlikely]] {
    return insert_carefully(self, element, queue);
  }
  const auto insert = original<decltype(&insert_request)>(state.slots - 1);
  uint64_t& picked_up = state.look->picked_up;
  uint64_t& next_seq = state.next_seq[queue];
  const Pickup pickup{cpu::counter(), picked_up, next_seq, queue, markers::newest_started()};
  fill(take<ShmemElementRecord>(writer), element, pickup);
  pickups.writer.commit_as(writer);
  next_seq = pickup.seq + 1;
  publish(picked_up, pickup.index + 1);
  insert(self, element, queue);
}

[[gnu::always_inline]] inline bool submit_as_usual(uint32_t slot) {
  if (progress_thread.place != Place::kBetweenCalls) return false;
  spool::Writer writer = submits.writer;
  if (!writer.has_room(sizeof(ShmemStepRecord)) ||
      state.left_out_from.load(kRelaxed) != kRecording || check.wants(state.look->submitted)) {
    return false;
  }
  uint64_t& submitted = state.look->submitted;
  const uint64_t index = submitted;
  take<ShmemStepRecord>(writer) = {index, cpu::counter(), ShmemStep::kSubmitted, slot};
  submits.writer.commit_as(writer);
  publish(submitted, index + 1);
  return true;
}

// Handlers take up to 16 integers and pointers, `this` included. All 16 are passed on: those that a
// handler lacks are words of its caller's stack, which it never looks at.
using Word = uint64_t;
template <size_t Slot, typename... Words>
[[gnu::noinline]] Word handle_carefully(Word self, Word dst, Word src, Word bytes, Word pe,
                                        Word window, Word queue, Words... rest) {
  const CarefulCall call;
  if (call.is_the_progress_threads_own()) record_submit(Slot, dst, bytes, pe, window, queue);
  const auto handler = original<decltype(&handle_carefully<Slot, Words...>)>(Slot);
  return handler(self, dst, src, bytes, pe, window, queue, rest...);
}

template <size_t Slot, typename... Words>
Word handle(Words... words) {
  if (!submit_as_usual(Slot)) [[unlikely]] {
    return handle_carefully<Slot>(words...);
  }
  progress_thread.place = Place::kInCall;
  const Word result = original<Word (*)(Words...)>(Slot)(words...);
  progress_thread.place = Place::kBetweenCalls;
  return result;
}

using Handler = Word (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                         Word, Word, Word, Word);

[[gnu::noinline]] void progress_carefully(void* self) {
  const CarefulCall call;
  if (call.is_the_progress_threads_own()) {
    shared(state.look->heartbeat).store(clock::ticks(), kRelaxed);  // orders nothing
  }
  original<decltype(&progress_carefully)>(state.slots - kProgressFromEnd)(self);
}

void progress(void* self) {
  const auto turn = original<decltype(&progress)>(state.slots - kProgressFromEnd);
  if (progress_thread.place != Place::kBetweenCalls ||
      progress_thread.turns++ % kTurnsPerHeartbeat == 0) [[unlikely]] {
    return progress_carefully(self);
  }
  progress_thread.place = Place::kInCall;
  turn(self);
  progress_thread.place = Place::kBetweenCalls;
}

void finalize(void* self) {
  original<decltype(&finalize)>(kFinalizeSlot)(self);
  // Relaxed, both: the progress thread was joined.
  state.has_progress_thread.store(false, kRelaxed);
  if (state.is_on) shared(state.look->heartbeat).store(0, kRelaxed);
}

template <size_t... Slots>
std::array<void*, kMostSlots> handlers(std::index_sequence<Slots...> /*unused*/) {
  return {reinterpret_cast<void*>(static_cast<Handler>(&handle<Slots>))...};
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
  state.usual_queues = listener == nullptr && clock::is_counter() ? shmem.queues : 0;
  state.has_progress_thread.store(false, kRelaxed);
  state.is_on = true;
  return true;
}

void leave_alone() {
  state.is_on = false;
  state.usual_queues = 0;
}

// The hooks stay in the vtable, so they keep their originals.
void forget() {
  leave_alone();
  state.look = nullptr;
  pickups = submits = {};
  progress_thread = {};
}

}  // namespace transport

bool is_progress_thread() noexcept { return transport::progress_thread.is_it; }

void record_completion(uint64_t index) noexcept {
  using namespace transport;
  const ShmemStepRecord step{index, clock::ticks(), ShmemStep::kCompleted, 0};
  if (state.is_on && !spool::append(ChunkKind::kShmemSteps, step)) raise(state.look->lost_steps);
}

}  // namespace rocproxy::shmem
