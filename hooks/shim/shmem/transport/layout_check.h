// Checks our idea of an element's layout against rocSHMEM's own. The arguments that it passes to
// putMem and getMem are its reading of the element, so ours must equal them.
//
// The poll thread sets a few elements aside, and the progress thread compares them when their turn
// comes. For all the others, neither writes to a cache line that the other reads.
#pragma once

#include <cstdint>

#include "base/atomic.h"
#include "rocproxy/spool.h"
#include "shmem/transport/element.h"

namespace rocproxy::shmem {

enum class Direction : uint8_t { kNone, kPut, kGet };

// A command as one side read it. Only a put or get has more than a direction.
struct Reading {
  Direction direction;
  uint64_t destination;
  uint32_t bytes;
  uint32_t pe;
  uint32_t window;
  uint32_t queue;
};

class LayoutCheck {
 public:
  // While neither thread runs. `index` is that of the next pickup.
  void start(spool::ShmemLayout layout, uint64_t index) noexcept;

  // On the poll thread: whether to call `sample`, which must be before rocSHMEM has the element.
  [[nodiscard]] bool is_due(const uint8_t* element, uint64_t index) const noexcept {
    return index >= next_sample_ && (index < early_end_ || is_put_or_get(element));
  }
  void sample(const uint8_t* element, uint64_t index, uint32_t queue) noexcept;

  // On the progress thread: whether the element with this index was set aside.
  [[nodiscard]] bool wants(uint64_t index) const noexcept {
    // Acquire: pairs with the store in `sample`. Relaxed: only this thread writes `compared_`.
    const uint64_t next = compared_.load(kRelaxed);
    return next != sampled_.load(kAcquire) && samples_[next % kSamples].index == index;
  }

  // For an element that `wants` has accepted. Counts the outcome, and reports what is new in it.
  void compare(const Reading& theirs, spool::ShmemSnapshot& snapshot) noexcept;

 private:
  static constexpr uint64_t kSamples = 128;

  struct Sample {
    uint64_t index;
    uint32_t queue;
    uint8_t element[sizeof(spool::ShmemElementRecord::element)];
  };

  void conclude(spool::ShmemLayout layout, spool::ShmemVerdict verdict) noexcept;

  uint64_t early_end_ = 0;
  uint64_t next_sample_ = 0;
  spool::ShmemLayout layout_{};  // the progress thread's
  std::atomic<spool::ShmemVerdict> verdict_{};
  std::atomic<uint64_t> sampled_{0};
  std::atomic<uint64_t> compared_{0};
  Sample samples_[kSamples] = {};
};

}  // namespace rocproxy::shmem
