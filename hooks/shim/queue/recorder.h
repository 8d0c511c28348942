// The submit callback that writes a queue's packets to the spool. Apart from `reservations`, only
// the forwarder's owner uses it.
#pragma once

#include <cstring>
#include <span>

#include "base/clock.h"
#include "cpu.h"
#include "hsa/abi.h"
#include "kernels/blits.h"
#include "kernels/kernels.h"
#include "queue/reservations.h"
#include "spool/writer.h"

namespace rocproxy {

class Recorder {
 public:
  bool open(uint32_t queue, uint32_t ring_size, spool::QueueState& state) noexcept;
  void close() noexcept;

  Reservations& reservations() noexcept { return reservations_; }

  [[gnu::always_inline]] void submit(const hsa::Packet& packet, uint64_t index,
                                     uint32_t depth) noexcept {
    const Producer producer = reservations_.find(index);
    if (markers::is_unrecorded(producer.context)) [[unlikely]] {
      leave_out(index, producer.context);
      return;
    }
    if (!writer_.has_room(kMostBytes) && !make_room(index)) [[unlikely]] {
      return;
    }
    auto& record = *take_records(1);
    write(record, packet, {producer, doorbell_, kernels::code_epoch()}, index, depth);
    if (blits::may_be_blit(packet.tail[kKernelWord])) [[unlikely]] {
      record_transfer(record);
    }
  }

  void submit_all(std::span<const hsa::Packet> packets, uint64_t first, uint32_t depth) noexcept;

  void commit() noexcept { writer_.commit(); }
  void doorbell_served() noexcept { ++doorbell_; }

 private:
  static constexpr size_t kPrefetchBytes = 2048;
  static constexpr size_t kMostBytes = sizeof(spool::PacketRecord) + sizeof(spool::TransferRecord);
  static constexpr size_t kKernelWord = 2;  // where a dispatch's `tail` has its kernel object

  // What the records of one reservation have in common.
  struct Origin {
    Producer producer;
    uint64_t doorbell;
    uint32_t code_epoch;
  };

  spool::PacketRecord* take_records(size_t count) noexcept {
    return reinterpret_cast<spool::PacketRecord*>(
        writer_.take(count * sizeof(spool::PacketRecord)));
  }

  [[gnu::always_inline]] static void write(spool::PacketRecord& record, const hsa::Packet& packet,
                                           const Origin& origin, uint64_t index,
                                           uint32_t depth) noexcept {
    // The collector read these lines last. Without this, each doorbell would wait for them.
    cpu::prefetch_for_write(record.packet + kPrefetchBytes);
    cpu::prefetch_for_write(record.packet + kPrefetchBytes + 64);
    std::memcpy(record.packet, &packet, sizeof packet);
    record.ticks = origin.producer.ticks;
    record.tid = origin.producer.tid;
    record.context = origin.producer.context;
    record.call = origin.producer.call;
    record.index = static_cast<uint32_t>(index);
    record.doorbell = static_cast<uint32_t>(origin.doorbell);
    record.depth = depth;
    record.code_epoch = origin.code_epoch;
  }

  // Records the first packets, as far as they need nothing but `write`. Returns how many.
  size_t submit_run(std::span<const hsa::Packet> packets, uint64_t first, uint32_t depth) noexcept;

  // Adds a TransferRecord, if the packet copies or fills memory.
  [[gnu::cold]] void record_transfer(const spool::PacketRecord& record) noexcept;

  // Opens a chunk that starts at `index`, or counts that packet as lost.
  [[gnu::cold]] bool make_room(uint64_t index) noexcept;

  // Counts a packet that the user asked not to record.
  void leave_out(uint64_t index, uint32_t cause) noexcept;

  Reservations reservations_;
  spool::Writer writer_;
  uint64_t doorbell_ = 0;
  uint64_t chunk_first_index_ = 0;
  uint32_t queue_ = 0;
  spool::QueueState* state_ = nullptr;
};

}  // namespace rocproxy
