// One dispatch: which of its work-groups run, and whether it is only waiting.
//
// Work-groups start in order, one at a time as long as none waits. When one has to wait, more
// become resident beside it, up to what a GPU of this size could hold. So a kernel that cannot
// deadlock on a GPU cannot deadlock here. A *sweep* gives each wave of the resident work-groups one
// turn.
#pragma once

#include <memory>
#include <vector>

#include "compute/scheduler/rounds.h"

namespace rocproxy::sim::compute {

// What the dispatches of one emulator share.
struct Processors {
  explicit Processors(Environment& environment) : core(environment), rounds(environment) {}

  Core core;
  Rounds rounds;
  std::vector<std::unique_ptr<Workgroup>> spare;
};

class Dispatch final : public Execution {
 public:
  Dispatch(Processors& processors, const Launch& launch, std::shared_ptr<Program> program);

  State advance() override;
  [[nodiscard]] Counters counters() const override;
  [[nodiscard]] const Fault& fault() const override { return fault_; }
  [[nodiscard]] std::vector<Poll> polls() const override;
  [[nodiscard]] bool has_worked() override;

 private:
  [[nodiscard]] bool has_finished() const {
    return resident_.empty() && started_ == plan_->group_count;
  }
  [[nodiscard]] State state() const;
  void fail(Fault fault);
  void run_slice();
  u64 run_round();
  u64 run_next_group();
  void end_sweep();
  void admit(size_t groups);
  void retire(std::unique_ptr<Workgroup> group);

  Processors& processors_;
  std::unique_ptr<Plan> plan_;  // null if the dispatch could not start
  bool has_faulted_ = false;
  Fault fault_;
  Counters ended_;  // of the work-groups that have ended

  u64 started_ = 0;
  std::vector<std::unique_ptr<Workgroup>> resident_;  // null where one has ended in this sweep
  size_t cursor_ = 0;
  bool sweep_yielded_ = false;
  u64 sweeps_without_progress_ = 0;

  bool needs_order_ = false;
  u64 typical_ = 0;  // instructions of a recent work-group

  // Instructions and sweeps since a work-group last did more than wait.
  u64 idle_ = 0;
  u64 idle_sweeps_ = 0;
  // Instructions since a wave last ended. The end of a wait does not count, because waves may go on
  // meeting each other until the host tells them to stop.
  u64 since_wave_ended_ = 0;
  bool polled_since_wave_ended_ = false;

  // Since `has_worked` was last called.
  bool has_progressed_ = false;
  bool was_busy_ = false;
  u64 digest_ = 0;
};

}  // namespace rocproxy::sim::compute
