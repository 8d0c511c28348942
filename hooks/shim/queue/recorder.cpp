#include "queue/recorder.h"

#include <algorithm>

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

void Recorder::submit_all(std::span<const hsa::Packet> packets, uint64_t first,
                          uint32_t depth) noexcept {
  for (uint32_t done = 0; done < packets.size();) {
    const size_t count = submit_run(packets.subspan(done), first + done, depth + done);
    if (count == 0) submit(packets[done], first + done, depth + done);
    done += std::max<size_t>(count, 1);
  }
}

size_t Recorder::submit_run(std::span<const hsa::Packet> packets, uint64_t first,
                            uint32_t depth) noexcept {
  const Origin origin{reservations_.find(first), doorbell_, kernels::code_epoch()};
  if (markers::is_unrecorded(origin.producer.context)) return 0;
  const size_t most = std::min({packets.size(), reservations_.rest_of_run(first),
                                writer_.room() / sizeof(spool::PacketRecord)});
  spool::PacketRecord* records = take_records(0);
  uint32_t count = 0;
  for (; count < most && !blits::may_be_blit(packets[count].tail[kKernelWord]); ++count) {
    write(records[count], packets[count], origin, first + count, depth + count);
  }
  take_records(count);
  return count;
}

bool Recorder::make_room(uint64_t index) noexcept {
  spool::Chunk label{};
  label.kind = spool::ChunkKind::kPackets;
  label.queue = queue_;
  label.first_index = chunk_first_index_ = index;
  label.first_doorbell = doorbell_;
  if (writer_.advance(label)) return true;
  shared(state_->lost).fetch_add(1, kRelaxed);  // a counter: it orders nothing
  spool::count_lost_packet();
  return false;
}

void Recorder::record_transfer(const spool::PacketRecord& record) noexcept {
  if (const std::optional<blits::Moved> moved = blits::moved_by(record)) {
    const spool::TransferRecord transfer{spool::kTransferMark, moved->bytes, moved->direction, {}};
    std::memcpy(writer_.take(sizeof transfer), &transfer, sizeof transfer);
  }
}

void Recorder::leave_out(uint64_t index, uint32_t cause) noexcept {
  // Records keep 32 bits of the index, so a chunk must not stay open through a long pause.
  constexpr uint64_t kWidestChunk = uint64_t{1} << 31;
  if (index - chunk_first_index_ >= kWidestChunk) writer_.close();
  // A counter with one writer at a time: it orders nothing.
  const auto count = shared(state_->unrecorded[cause - spool::kFirstUnrecorded]);
  count.store(count.load(kRelaxed) + 1, kRelaxed);
}

}  // namespace rocproxy
