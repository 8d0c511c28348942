// The packet processor of one AQL queue.
//
// A packet goes through four stages:
//   fetch     copy it off the ring, once its header is valid
//   launch    execute it and log it, in the ring's order
//   release   hand its slot back to the producer
//   complete  write its times, and decrement its signal, once its time has passed
// A plain queue takes one packet through all four before it fetches the next. A harsh one fetches
// ahead with no doorbell, overlaps the kernels that have no barrier bit, and releases slots in
// batches while their kernels run.
//
// An emulated kernel runs between launch and release, since it may read its own packet. While it
// waits, even a plain queue goes on to a packet without the barrier bit, which may be what it
// awaits.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <span>

#include "abi/aql.h"
#include "abi/kfd.h"
#include "queues/aql_execute.h"
#include "queues/jitter.h"
#include "queues/queue.h"
#include "queues/running_kernel.h"
#include "queues/scratch.h"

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

  [[nodiscard]] size_t size() const { return ring_.size(); }
  [[nodiscard]] Ticks due() const override;
  [[nodiscard]] bool awaits_runtime() const override;
  [[nodiscard]] bool polls_memory() const override { return !emulated_.empty(); }
  void set_priority(uint32_t priority) override;
  void set_cu_mask(const CuMask& mask) override;

 private:
  struct FetchedPacket {
    aql::Packet packet;
    uint64_t index;
    Jitter::Choice jitter;
    bool alone;           // it starts only when all earlier packets have ended
    Ticks start;          // the earliest, until it is launched
    Ticks end = kNever;   // known once it is launched
    bool waited = false;  // for a signal, a value or scratch memory
  };

  struct EmulatedPacket {
    EmulatedPacket(const FetchedPacket& packet, Hardware& hardware, const aql::Dispatch& dispatch,
                   const compute::Launch& launch)
        : fetched(packet), kernel(hardware, dispatch, launch) {}
    FetchedPacket fetched;
    RunningKernel kernel;
  };

  void ring(uint64_t value) override;
  bool step() override;
  bool run_kernels() override;

  bool fetch();
  bool is_stalled();
  bool launch();
  [[nodiscard]] bool is_busy() const { return !running_.empty() || !emulated_.empty(); }
  [[nodiscard]] bool has_kernel_in(compute::State state) const;
  [[nodiscard]] bool may_overlap(const FetchedPacket& fetched) const;
  std::optional<Outcome> try_execute(FetchedPacket& fetched);
  void begin(FetchedPacket& fetched, const Outcome& outcome);
  void finish_emulated(FetchedPacket fetched);
  void release(uint64_t end);
  bool complete_due();
  void complete(const FetchedPacket& fetched);

  void record(const FetchedPacket& fetched, Ticks end);
  void report(aql::QueueError error);
  void describe();
  [[nodiscard]] aql::Packet& slot(uint64_t index) const { return ring_[index % ring_.size()]; }

  Hardware& hardware_;
  std::span<aql::Packet> ring_;
  uint64_t shared_address_;
  aql::Queue& shared_;  // the runtime's description of this queue
  uint64_t save_area_;  // 0 unless errors are reported there

  uint32_t number_;  // in the log
  Jitter jitter_;
  Scratch scratch_{hardware_, shared_};

  // For each stage, the index of the first packet that has not reached it.
  uint64_t limit_ = 0;  // the write index, when it was last read
  uint64_t next_ = 0;
  uint64_t launched_ = 0;
  uint64_t released_ = 0;

  std::deque<FetchedPacket> fetched_;
  std::multimap<Ticks, FetchedPacket> running_;  // by their ends
  std::list<EmulatedPacket> emulated_;           // in the ring's order

  bool starved_ = false;     // the next packet was reserved, but not yet written
  Ticks offered_at_ = 0;     // when new packets were last noticed
  Ticks next_start_ = 0;     // no packet starts before this
  Ticks idle_at_ = 0;        // when all that were launched have ended
  Ticks stalled_until_ = 0;  // 0 if there is no stall

  Ticks created_ = now();
  Log::QueueSettings settings_;
};

}  // namespace rocproxy::sim
