#include "queue/recorder.h"

namespace rocproxy {

bool Recorder::open(uint32_t queue, uint32_t ring_size, spool::QueueState& state) noexcept {
  writer_ = {};
  doorbell_ = 0;
  queue_ = queue;
  state_ = &state;
  return reservations_.open(ring_size);
}

void Recorder::close() noexcept {
  writer_.close();
  reservations_.close();
}

bool Recorder::make_room(uint64_t index) noexcept {
  spool::Chunk label{};
  label.kind = spool::ChunkKind::kPackets;
  label.queue = queue_;
  label.first_index = index;
  label.first_doorbell = doorbell_;
  if (writer_.advance(label)) return true;
  shared(state_->lost).fetch_add(1, kRelaxed);  // a counter: it orders nothing
  spool::count_lost_packet();
  return false;
}

}  // namespace rocproxy
