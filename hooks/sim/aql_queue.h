// The packet processor of one AQL queue.
//
// A packet goes through four stages:
//   fetch     copy it off the ring, once its header is valid
//   advance   execute it, and let its time pass
//   release   hand its slot back to the producer
//   complete  write its times, and decrement its signal
// Each stage works on a Job, which needs nothing more from the ring. Only step() says when each
// happens: one packet at a time, in order.
#pragma once

#include <optional>
#include <span>

#include "abi/aql.h"
#include "abi/kfd.h"
#include "queue.h"

namespace rocproxy::sim {

class AqlQueue final : public Queue {
 public:
  struct Traits {
    bool internal;              // the runtime made the queue for itself
    bool errors_as_exceptions;  // the runtime expects errors in the context save area
  };

  // Throws PageFault if the ring or the queue's description is not mapped.
  AqlQueue(Hardware& hardware, const kfd::CreateQueue& request, unsigned gpu, uint64_t& doorbell,
           Traits traits);

  [[nodiscard]] Ticks due() const override;
  void set_priority(uint32_t priority) override;
  void set_cu_mask(uint64_t mask) override;

 private:
  struct Job {
    aql::Packet packet;
    uint64_t index;
    Ticks start;
    Ticks end = kNever;   // known once it has been executed
    bool waited = false;  // for a signal or a value
  };

  void ring(uint64_t value) override;
  bool step() override;

  std::optional<Job> fetch();
  bool advance(Job& job);
  void release(const Job& job);
  void complete(const Job& job);

  void record(const Job& job, Ticks end);
  void report(aql::QueueError error);
  void describe();
  [[nodiscard]] aql::Packet& slot(uint64_t index) const { return ring_[index % ring_.size()]; }

  Hardware& hardware_;
  std::span<aql::Packet> ring_;
  aql::Queue& shared_;  // the runtime's description of this queue
  uint64_t save_area_;  // 0 unless errors are reported there

  uint64_t next_ = 0;     // the first packet that has not been fetched
  uint64_t limit_ = 0;    // the write index at the last doorbell
  Ticks idle_at_ = 0;     // the earliest start of the next packet
  bool starved_ = false;  // the next packet was reserved, but not yet written
  std::optional<Job> job_;

  uint32_t number_;  // in the log
  Ticks created_ = now();
  Log::QueueSettings settings_;
};

}  // namespace rocproxy::sim
