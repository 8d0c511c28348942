#include "compute/scheduler/dispatch.h"

#include <algorithm>
#include <cfenv>
#include <new>
#include <numeric>
#include <utility>

namespace rocproxy::sim::compute {
namespace {

// All these count instructions, and not time, so that every run takes the same course.
constexpr u64 kSlice = 100'000;
constexpr u64 kIdleSlice = 2'000;
// Other cores help if so much work is left, and no work-group is longer than the second figure.
constexpr u64 kWorthSharing = 30'000;
constexpr u64 kLongestSharedGroup = 2'000'000;
// A dispatch is taken to wait for the host if it is idle for so long. A loop may also hide its wait
// among other work, or never end; the doorbell of the eager mode must return then too.
constexpr u64 kIdlePatience = 1'000'000;
constexpr u64 kPollingPatience = u64{1} << 28;
constexpr u64 kPatience = u64{1} << 32;

constexpr u64 kSweepsUntilIdle = 16;
constexpr u64 kSweepsUntilAdmission = 256;
constexpr size_t kWavesPerUnit = 40;
constexpr size_t kSpareGroups = 8;
constexpr size_t kLargestSpare = 16 << 20;

// The thread may be the program's own, with a rounding mode and traps of its own.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace

Dispatch::Dispatch(Processors& processors, const Launch& launch, std::shared_ptr<Program> program)
    : processors_(processors) {
  try {
    plan_ = std::make_unique<Plan>(launch, std::move(program), processors.core.environment());
  } catch (const Faulted& faulted) {
    fail(faulted.fault);
  }
}

void Dispatch::fail(Fault fault) {
  has_faulted_ = true;
  fault_ = std::move(fault);
}

State Dispatch::advance() {
  if (has_faulted_) return State::kFaulted;
  const DefaultFloatMode mode;
  try {
    run_slice();
  } catch (const Faulted& faulted) {
    fail(faulted.fault);
  } catch (const std::bad_alloc&) {
    fail({Fault::Kind::kLaunch, {}, 0, "the host has no memory for its waves"});
  }
  return state();
}

// A slice that only waits is short, but it gives every wave a few turns.
void Dispatch::run_slice() {
  processors_.core.refresh();
  const u64 idle_sweeps_before = idle_sweeps_;
  for (u64 executed = 0; !has_finished();) {
    const bool was_idle = idle_sweeps_ >= idle_sweeps_before + kSweepsUntilIdle;
    const bool may_end = idle_sweeps_ < kSweepsUntilIdle || was_idle;
    if (may_end && executed >= (was_idle ? kIdleSlice : kSlice)) break;
    const bool is_shared =
        resident_.empty() && !needs_order_ && typical_ != 0 && typical_ <= kLongestSharedGroup &&
        plan_->group_count - started_ > std::max<u64>(kWorthSharing / typical_, 1);
    executed += is_shared ? run_round() : run_next_group();
  }
}

u64 Dispatch::run_round() {
  const Rounds::Result result = processors_.rounds.run(*plan_, started_, typical_, ended_);
  needs_order_ = result.needs_order;
  started_ += result.groups;
  has_progressed_ |= result.groups != 0;
  if (result.groups != 0) typical_ = result.executed / result.groups;
  return result.executed;
}

u64 Dispatch::run_next_group() {
  if (resident_.empty()) admit(1);
  std::unique_ptr<Workgroup>& group = resident_[cursor_];
  const Workgroup::Pass pass = group->run(processors_.core);
  const u64 executed = std::max<u64>(pass.executed, 1);
  sweep_yielded_ |= pass.yielded;
  has_progressed_ |= pass.progressed;
  was_busy_ |= !pass.is_idle;
  idle_ = pass.is_idle ? idle_ + executed : 0;
  if (!pass.is_idle) idle_sweeps_ = 0;
  since_wave_ended_ = pass.wave_ended ? 0 : since_wave_ended_ + executed;
  polled_since_wave_ended_ = !pass.wave_ended && (polled_since_wave_ended_ || pass.polled);
  if (pass.progressed) sweeps_without_progress_ = 0;
  if (group->has_ended()) retire(std::move(group));
  if (++cursor_ == resident_.size()) end_sweep();
  return executed;
}

void Dispatch::end_sweep() {
  cursor_ = 0;
  std::erase(resident_, nullptr);
  if (idle_ != 0) ++idle_sweeps_;
  // A work-group that takes very long may be waiting in a way that is not recognised.
  const bool is_overdue = ++sweeps_without_progress_ % kSweepsUntilAdmission == 0;
  if ((std::exchange(sweep_yielded_, false) || is_overdue) && !resident_.empty()) {
    admit(resident_.size() / 4 + 1);
  }
}

void Dispatch::admit(size_t groups) {
  const size_t most =
      std::max<size_t>(kWavesPerUnit * plan_->launch.compute_units / plan_->waves_per_group, 1);
  auto& spare = processors_.spare;
  for (; groups != 0 && resident_.size() < most && started_ < plan_->group_count; --groups) {
    if (spare.empty()) spare.push_back(std::make_unique<Workgroup>());
    spare.back()->start(*plan_, started_++);
    resident_.push_back(std::move(spare.back()));
    spare.pop_back();
    idle_ = idle_sweeps_ = 0;
  }
}

void Dispatch::retire(std::unique_ptr<Workgroup> group) {
  const auto& counts = ended_.instructions;
  const u64 before = std::accumulate(counts.begin(), counts.end(), u64{0});
  group->add_to(ended_);
  typical_ = std::accumulate(counts.begin(), counts.end(), u64{0}) - before;
  const bool is_needed_again = started_ < plan_->group_count;
  if (is_needed_again ||
      (processors_.spare.size() < kSpareGroups && group->bytes_kept() <= kLargestSpare)) {
    processors_.spare.push_back(std::move(group));
  }
}

State Dispatch::state() const {
  if (has_faulted_) return State::kFaulted;
  if (has_finished()) return State::kFinished;
  const u64 patience = polled_since_wave_ended_ ? kPollingPatience : kPatience;
  const bool is_idle = idle_sweeps_ >= kSweepsUntilIdle;
  if (since_wave_ended_ < patience && (!is_idle || idle_ < kIdlePatience)) {
    return is_idle ? State::kPolling : State::kWorking;
  }
  const bool calls_host = std::ranges::any_of(
      resident_, [](const auto& group) { return group && group->is_calling_host(); });
  return calls_host ? State::kCallingHost : State::kWaiting;
}

Counters Dispatch::counters() const {
  Counters counters = ended_;
  for (const auto& group : resident_) {
    if (group) group->add_to(counters);
  }
  return counters;
}

bool Dispatch::has_worked() {
  const bool was_busy = std::exchange(was_busy_, false);
  if (std::exchange(has_progressed_, false)) return true;
  if (!was_busy) return false;
  u64 digest = 0;
  for (const auto& group : resident_) digest += group ? group->digest() : 0;
  return std::exchange(digest_, digest) != digest;
}

std::vector<Poll> Dispatch::polls() const {
  std::vector<Poll> polls;
  Workgroup::PollPositions positions;
  const Workgroup* oldest = nullptr;
  for (const auto& group : resident_) {
    if (!group) continue;
    group->list_polls(polls, positions);
    if (oldest == nullptr) oldest = group.get();
  }
  if (polls.empty() && oldest != nullptr) polls.push_back({oldest->place()});
  return polls;
}

}  // namespace rocproxy::sim::compute
