// How a packet processor gets scratch memory from the runtime, and gives it back.
//
// It stops at a dispatch that needs more than the queue has, and says so on the queue's inactive
// signal. The runtime's handler sizes the memory from the packet at the read index, then zeroes the
// signal. Memory that the runtime marks as lent for one dispatch goes back by the same signal.
#pragma once

#include <cstdint>

#include "abi/aql.h"
#include "queues/queue.h"

namespace rocproxy::sim {

class Scratch {
 public:
  Scratch(Hardware& hardware, aql::Queue& shared) : hardware_(hardware), shared_(shared) {}

  // Whether the queue has to stand still, because memory is being granted or given back.
  bool is_changing(bool kernels_run);
  [[nodiscard]] bool awaits_runtime() const {
    return state_ == State::kAsked || state_ == State::kReturned;
  }
  // In bytes for each work-item.
  [[nodiscard]] uint32_t size() const { return shared_.scratch_wave64_lane_byte_size; }
  [[nodiscard]] bool suffices_for(const aql::Packet& packet) const;
  // No kernel may be running, and the read index must be at the packet that needs more.
  void ask_for_more();
  void note_launch(const aql::Packet& packet);

 private:
  enum class State : uint8_t { kSteady, kAsked, kUsedOnce, kReturned };

  [[nodiscard]] bool is_lent_once() const;
  [[nodiscard]] aql::Signal& signal() const;
  void tell_runtime(int64_t code);

  Hardware& hardware_;
  aql::Queue& shared_;
  State state_ = State::kSteady;
};

}  // namespace rocproxy::sim
