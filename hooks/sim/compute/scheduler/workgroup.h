// The waves of one work-group, and their turns.
//
// A wave runs until it ends, meets a barrier, finds that it has to wait, or has made a fixed number
// of backward jumps. None of that depends on time, so neither does the order of the waves.
#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "compute/scheduler/plan.h"

namespace rocproxy::sim::compute {

// Its memory is kept from one work-group to the next.
class Workgroup {
 public:
  // What one turn of each wave came to.
  struct Pass {
    u64 executed = 0;
    bool wave_ended = false;
    bool progressed = false;  // a wave ended, or its wait did
    bool polled = false;
    bool yielded = false;
    bool is_idle = false;  // it only waits
  };

  // Where each poll stands in a list, by its instruction and its address.
  using PollPositions = std::map<std::pair<u64, u64>, size_t>;

  void start(Plan& plan, u64 number);
  // Throws Faulted and NeedsOrder.
  Pass run(Core& core);

  [[nodiscard]] bool has_ended() const { return live_ == 0; }
  [[nodiscard]] bool is_calling_host() const;
  [[nodiscard]] size_t bytes_kept() const;

  void add_to(Counters& counters) const;
  void list_polls(std::vector<Poll>& polls, PollPositions& positions) const;
  // It changes with any register of a wave, and with any store.
  [[nodiscard]] u64 digest() const;
  // Of the first wave that has not ended.
  [[nodiscard]] Place place() const;

 private:
  void start_wave(size_t index, u64 number, const u32* ids);
  void take_turn(size_t index, Core& core, Pass& pass);
  void execute(size_t index);
  [[nodiscard]] Place place_of(size_t wave, size_t lane, u64 pc) const;

  Plan* plan_ = nullptr;
  Extent position_{};
  Extent size_{};
  size_t work_items_ = 0;
  size_t count_ = 0;  // of the waves in use
  size_t live_ = 0;
  unsigned passes_since_retry_ = 0;

  std::vector<std::unique_ptr<Wave>> waves_;
  std::vector<std::byte> lds_;
  std::unique_ptr<u32[]> scratch_;
  size_t scratch_words_ = 0;
};

}  // namespace rocproxy::sim::compute
