// The harsh mode's random delays, and when it frees a packet's slot. A real GPU may do all of this,
// but the plain mode never does.
#pragma once

#include <cstdint>
#include <optional>
#include <random>

#include "base/clock.h"

namespace rocproxy::sim {

// One queue's choices. They depend on the seed and the queue's number alone, never on timing.
class Jitter {
 public:
  struct Choice {
    Ticks stall = 0;         // how long the queue stands still before the packet
    Ticks overrun = 0;       // how much longer it takes, if it is a kernel
    bool keeps_slot = true;  // the read index does not pass it at its launch
  };

  // Without a seed, nothing is ever delayed.
  Jitter(std::optional<uint64_t> seed, uint32_t queue);

  [[nodiscard]] bool harsh() const { return random_.has_value(); }

  Choice for_packet();
  // How long a copy engine takes before it moves the bytes of a copy or fill.
  Ticks for_copy();

 private:
  struct Delay {
    uint64_t early_odds;  // one in this many is delayed while the queue is young
    uint64_t late_odds;
    uint64_t longest_us;
  };
  Ticks draw(const Delay& delay);

  std::optional<std::mt19937_64> random_;
  uint64_t choices_ = 0;
};

}  // namespace rocproxy::sim
