#include "shmem/transport/pickups.h"

#include <cstring>

#include "base/clock.h"
#include "base/thread.h"
#include "markers/context.h"
#include "shmem/transport/completions.h"
#include "shmem/transport/tapped.h"

namespace rocproxy::shmem::pickups {
namespace {

using namespace transport;
using spool::ChunkKind;
using spool::ShmemElementRecord;
using spool::ShmemSnapshot;

constinit Lane lane;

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
  ShmemSnapshot& snapshot = *state.snapshot;
  const uint64_t index = snapshot.picked_up;
  const uint64_t seq = queue < state.queues ? state.next_seq[queue]++ : 0;
  const uint32_t context = markers::context_of(thread_id(), 0);
  const bool is_left_out = markers::is_unrecorded(context);
  if (is_left_out == (state.left_out_from.load(kRelaxed) == kRecording)) {
    state.left_out_from.store(is_left_out ? index : kRecording, kRelaxed);
  }
  if (check.is_due(element, index)) check.sample(element, index, queue);
  if (is_left_out) {
    raise(snapshot.unrecorded[context - spool::kFirstUnrecorded]);
  } else if (make_room<ShmemElementRecord>(lane.writer, ChunkKind::kShmemElements)) {
    auto& record = take<ShmemElementRecord>(lane.writer);
    fill(record, element, {clock::ticks(), index, seq, queue, context});
    if (state.follows_completions) completions::expect(record);
    lane.writer.commit();
  } else {
    raise(snapshot.lost_elements);
  }
  raise(snapshot.picked_up);
}

[[gnu::noinline]] void insert_carefully(void* self, const uint8_t* element, uint32_t queue) {
  if (state.is_on) record_pickup(element, queue);
  original<decltype(&insert_carefully)>(state.slots - 1)(self, element, queue);
}

}  // namespace

void insert_request(void* self, const uint8_t* element, uint32_t queue) {
  spool::Writer writer = lane.writer;
  if (queue >= state.usual_queues || markers::is_selective() ||
      state.left_out_from.load(kRelaxed) != kRecording ||
      !writer.has_room(sizeof(ShmemElementRecord)) ||
      check.is_due(element, state.snapshot->picked_up)) [[unlikely]] {
    return insert_carefully(self, element, queue);
  }
  const auto insert = original<decltype(&insert_request)>(state.slots - 1);
  uint64_t& picked_up = state.snapshot->picked_up;
  uint64_t& next_seq = state.next_seq[queue];
  const Pickup pickup{cpu::counter(), picked_up, next_seq, queue, markers::newest_started()};
  fill(take<ShmemElementRecord>(writer), element, pickup);
  lane.writer.commit_as(writer);
  next_seq = pickup.seq + 1;
  publish(picked_up, pickup.index + 1);
  insert(self, element, queue);
}

void forget() { lane = {}; }

}  // namespace rocproxy::shmem::pickups
