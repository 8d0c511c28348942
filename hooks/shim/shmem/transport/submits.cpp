#include "shmem/transport/submits.h"

#include <array>
#include <utility>

#include "base/clock.h"
#include "shmem/transport/tapped.h"
#include "spool/thread_log.h"

namespace rocproxy::shmem::submits {
namespace {

using namespace transport;
using spool::ChunkKind;
using spool::ShmemSnapshot;
using spool::ShmemStep;
using spool::ShmemStepRecord;

constexpr uint32_t kTurnsPerHeartbeat = 64;

// Handlers call each other, and only the progress thread's outermost call is a submit.
enum class Place : uint8_t { kOutside, kBetweenCalls, kInCall };

struct ProgressThread {
  Place place;  // kOutside: in no hook, and not known to be the progress thread
  bool is_it;
  uint32_t turns;
};

constinit Lane lane;
constinit thread_local ProgressThread progress_thread{};

// Marks a hook's call into rocSHMEM. The first thread that gets here is taken to be the progress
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
  ShmemSnapshot& snapshot = *state.snapshot;
  const uint64_t index = snapshot.submitted;
  if (index < state.left_out_from.load(kRelaxed)) {
    if (make_room<ShmemStepRecord>(lane.writer, ChunkKind::kShmemSteps)) {
      take<ShmemStepRecord>(lane.writer) = {index, clock::ticks(), ShmemStep::kSubmitted,
                                            static_cast<uint32_t>(slot)};
      lane.writer.commit();
    } else {
      raise(snapshot.lost_steps);
    }
  }
  raise(snapshot.submitted);
  if (!check.wants(index)) return;
  Reading reading{Direction::kNone, dst, bytes, pe, window, queue};
  if (slot == state.slots - kPutFromEnd) reading.direction = Direction::kPut;
  if (slot == state.slots - kGetFromEnd) reading.direction = Direction::kGet;
  check.compare(reading, snapshot);
}

[[gnu::always_inline]] inline bool submit_as_usual(uint32_t slot) {
  if (progress_thread.place != Place::kBetweenCalls) return false;
  spool::Writer writer = lane.writer;
  if (!writer.has_room(sizeof(ShmemStepRecord)) ||
      state.left_out_from.load(kRelaxed) != kRecording || check.wants(state.snapshot->submitted)) {
    return false;
  }
  uint64_t& submitted = state.snapshot->submitted;
  const uint64_t index = submitted;
  take<ShmemStepRecord>(writer) = {index, cpu::counter(), ShmemStep::kSubmitted, slot};
  lane.writer.commit_as(writer);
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
  const auto theirs = original<decltype(&handle_carefully<Slot, Words...>)>(Slot);
  return theirs(self, dst, src, bytes, pe, window, queue, rest...);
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
    shared(state.snapshot->heartbeat).store(clock::ticks(), kRelaxed);  // orders nothing
  }
  original<decltype(&progress_carefully)>(state.slots - kProgressFromEnd)(self);
}

template <size_t... Slots>
std::array<void*, kMostSlots> handlers(std::index_sequence<Slots...> /*unused*/) {
  return {reinterpret_cast<void*>(static_cast<Handler>(&handle<Slots>))...};
}

}  // namespace

void* handler(size_t slot) {
  return handlers(std::make_index_sequence<kMostSlots - kProgressFromEnd>())[slot];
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

bool is_progress_thread() noexcept { return progress_thread.is_it; }

void record_completion(uint64_t index) noexcept {
  const ShmemStepRecord step{index, clock::ticks(), ShmemStep::kCompleted, 0};
  if (state.is_on && !spool::append(ChunkKind::kShmemSteps, step))
    raise(state.snapshot->lost_steps);
}

void forget() {
  lane = {};
  progress_thread = {};
}

}  // namespace rocproxy::shmem::submits
