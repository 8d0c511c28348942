// Follows packets through an intercept queue, which is what a profiler makes the real queue.
//
//   shadow ring -> intercept queue's ring -> the profiler's handler -> our handler -> hardware ring
//
// An intercept queue's read index rises as soon as its handlers have seen a packet, and the
// profiler may add packets and move completion signals. So neither its index nor a signal that is
// lent above it says what the GPU does. Our own handler notes each packet's place in the hardware
// ring, and lends signals there.
//
// The runtime calls the handlers in the reverse order of their registration. If ours could not be
// the first, it runs above the profiler's: then it knows places, but not what becomes of a signal.
#pragma once

#include <span>

#include "base/atomic.h"
#include "hsa/abi.h"
#include "timing/queue_timer.h"

namespace rocproxy::tools {

using PacketWriter = void (*)(const hsa::Packet*, uint64_t count);

class InterceptQueue {
 public:
  // The label of a packet that a plugin injected, which has no time of its own.
  static constexpr uint64_t kInjected = UINT64_MAX;

  // `is_lowest` says that our handler runs after all others. False if there is no memory.
  bool open(hsa::Queue& intercept, hsa::AmdQueue& hardware, bool is_lowest) noexcept;
  // Before the first packet, and only if our handler is the lowest.
  void start_timing(hsa::Agent gpu, uint32_t queue) noexcept;
  // Once the queue is destroyed.
  void close() noexcept;

  // Our handler. The runtime calls it on one thread at a time. `first` is the index of the first
  // packet that the handlers were given, of which `packets` is some of the result.
  void pass_on(std::span<const hsa::Packet> packets, uint64_t first, PacketWriter write) noexcept;

  // The index of the first packet in the intercept queue's ring that the GPU has not consumed.
  uint64_t read_index() noexcept;

  // Of a packet that the GPU has not consumed.
  [[nodiscard]] uint32_t first_word(uint64_t index) const noexcept;

  // With plugins, before it is published: the program's index for the packet at `index`.
  void label(uint64_t index, uint64_t programs_index) noexcept {
    slots_[index & mask_].label = programs_index;
  }

  timing::QueueTimer& timer() noexcept { return timer_; }

 private:
  struct Slot {
    uint64_t place;  // the index in the hardware ring
    uint64_t label;
    uint32_t first_word;  // which the intercept queue wipes from its ring
  };

  [[nodiscard]] bool is_next(const hsa::Packet& packet) const noexcept;
  void place_next(uint64_t place) noexcept;
  hsa::Packet* copy_of(std::span<const hsa::Packet> packets) noexcept;
  void time_next(hsa::Packet& packet) noexcept;
  void allow_for_additions(std::span<const hsa::Packet> packets, uint64_t first_placed,
                           uint64_t written_before, bool may_overflow) noexcept;

  hsa::AmdQueue* intercept_ = nullptr;
  hsa::AmdQueue* hardware_ = nullptr;
  Slot* slots_ = nullptr;
  uint64_t mask_ = 0;
  bool is_lowest_ = false;
  bool is_timed_ = false;
  std::atomic<uint64_t> placed_{0};  // the packets below this index have their places
  std::atomic<uint64_t> read_{0};
  // The handler's own:
  uint64_t next_ = 0;  // the first packet that has not come out of the handlers above
  uint64_t end_ = 0;   // the hardware index after all that has, once the ring has room for it
  hsa::Packet* copies_ = nullptr;
  size_t most_copies_ = 0;
  timing::QueueTimer timer_;
};

}  // namespace rocproxy::tools
