// A copy engine's ring, which carries most copies between the host and a GPU.
#pragma once

#include <cstddef>
#include <span>

#include "abi/kfd.h"
#include "abi/sdma.h"
#include "queues/jitter.h"
#include "queues/queue.h"

namespace rocproxy::sim {

class SdmaQueue final : public Queue {
 public:
  // Throws PageFault if the ring or its read pointer is not mapped.
  SdmaQueue(Hardware& hardware, const kfd::CreateQueue& request, unsigned gpu, uint64_t& doorbell);

  [[nodiscard]] Ticks due() const override { return copy_due_; }

 private:
  void ring(uint64_t value) override { limit_ = value; }
  bool step() override;
  bool is_copying();

  // These return the size of the command at the head if it is finished, and otherwise 0.
  size_t execute_head();
  template <class Command>
  size_t execute();
  size_t refuse(const sdma::Header& header);

  template <class Command>
  [[nodiscard]] Command head() const;

  Hardware& hardware_;
  std::span<std::byte> ring_;
  uint64_t& read_pointer_;
  uint64_t next_ = 0;   // in bytes, never wrapped
  uint64_t limit_ = 0;  // the write pointer at the last doorbell
  Jitter jitter_;
  Ticks copy_due_ = kNever;  // when the copy at the head moves its bytes
};

}  // namespace rocproxy::sim
