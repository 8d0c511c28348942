#include "compute/scheduler/workgroup.h"

#include <algorithm>
#include <functional>
#include <string_view>

namespace rocproxy::sim::compute {
namespace {

constexpr u32 kJumpsPerTurn = 256;
// A turn that runs out in so short a loop, with no store, may be a wait on plain loads.
constexpr u64 kTightLoop = 24;
constexpr u8 kSuspicionAfterLoop = 8;
// One wave may poll for the whole group, with barriers between its retries.
constexpr unsigned kPassesPerRetry = 8;

// After s_set_gpr_idx_on, M0 is added to the register numbers of vector instructions.
const Instruction* run_indexed(Wave& wave, const Instruction* at) {
  if (at->kind != InstructionClass::kVector) return at->run(wave, at);
  const u32 m0 = wave.scalars[code::kM0];
  const auto moved = [m0](u16 row) -> u16 { return (row + field(m0, 0, 8)) % 512; };
  Instruction copy = *at;
  for (unsigned k = 0; k < copy.sources.size(); ++k) {
    Operand& source = copy.sources[k];
    if (source.is_vector && flag(m0, 12 + k)) source.index = moved(source.index);
  }
  // Only a lanewise instruction is sure to have a vector destination.
  if (flag(m0, 15) && copy.placement.type != Type::kNone) {
    copy.destination = moved(copy.destination);
  }
  copy.run(wave, &copy);
  return at + 1;
}

}  // namespace

void Workgroup::start(Plan& plan, u64 number) {
  plan_ = &plan;
  position_ = plan.position_of(number);
  size_ = plan.size_of(position_);
  work_items_ = size_t{size_[0]} * size_[1] * size_[2];
  count_ = live_ = (work_items_ + kLanes - 1) / kLanes;
  passes_since_retry_ = kPassesPerRetry;

  // A work-group must not see what an earlier one left, since that depends on the host's threads.
  // Only what the kernel uses is cleared, so that the other pages cost nothing.
  while (waves_.size() < count_) waves_.emplace_back(new Wave);
  lds_.assign(plan.lds_bytes, std::byte{0});
  if (const size_t words = count_ * kLanes * plan.grid.scratch_bytes / 4; words > scratch_words_) {
    scratch_.reset(new u32[words]);
    scratch_words_ = words;
  }

  const u32* ids = plan.whole_group_ids.data();
  std::array<u32, Plan::kMostWorkItems> edge_ids;
  if (size_ != plan.launch.workgroup) {
    edge_ids.fill(0);
    plan.number_work_items(size_, edge_ids.data());
    ids = edge_ids.data();
  }
  for (size_t index = 0; index < count_; ++index) start_wave(index, number, ids + index * kLanes);
}

void Workgroup::start_wave(size_t index, u64 number, const u32* ids) {
  Wave& wave = *waves_[index];
  plan_->set_scalars(wave, position_, index, count_);
  const size_t lanes = std::min(kLanes, work_items_ - index * kLanes);
  wave.set_pair(code::kExec, kAllLanes >> (kLanes - lanes));
  std::memcpy(wave.row(0), ids, kLanes * sizeof(u32));
  std::fill(wave.row(1), wave.row(plan_->vector_registers), 0);
  std::fill_n(wave.row(Wave::kFirstAccumulatorRow), plan_->accumulation_registers * kLanes, 0);
  wave.tally = {};
  wave.next = plan_->entry;
  wave.mode = plan_->mode;
  wave.status = Wave::Status::kReady;
  wave.indexes_registers = wave.has_interrupted = false;
  wave.suspicion = 0;
  wave.grid = &plan_->grid;
  wave.lds = {lds_.data(), plan_->lds_bytes};
  wave.scratch = scratch_.get() + index * kLanes * plan_->grid.scratch_bytes / 4;
  wave.cleared_scratch_rows = 0;
  // The fields are the wave's slot, its SIMD, its compute unit and that unit's shader engine.
  const auto unit = static_cast<u32>(number) % plan_->launch.compute_units;
  wave.hardware_id = index / 4 | index % 4 << 4 | unit % 16 << 8 | unit / 16 % 8 << 13;
  wave.retry = {};
  wave.answer_address = 0;
  wave.watch.reset();
  wave.returns.clear();
}

void Workgroup::execute(size_t index) {
  Wave& wave = *waves_[index];
  const Instruction* at = wave.next;
  try {
    while (at != nullptr && wave.indexes_registers) {
      ++wave.tally.instructions[static_cast<size_t>(at->kind)];
      at = run_indexed(wave, at);
    }
    while (at != nullptr) {
      ++wave.tally.instructions[static_cast<size_t>(at->kind)];
      at = at->run(wave, at);
    }
  } catch (const Stop& stop) {
    const size_t lane = stop.lane < kLanes ? stop.lane : first_lane(wave.exec());
    throw Faulted{
        {stop.kind, place_of(index, lane, at->pc), stop.address, plan_->program->describe(at->pc)}};
  }
}

void Workgroup::take_turn(size_t index, Core& core, Pass& pass) {
  Wave& wave = *waves_[index];
  wave.core = &core;
  wave.turn = {};
  wave.jumps_left = kJumpsPerTurn;
  const u64 before = wave.watch.executed(wave.tally);
  const u64 stores = wave.watch.stores();
  execute(index);
  const u64 executed = wave.watch.executed(wave.tally) - before;
  if (wave.jumps_left == 0 && executed <= kJumpsPerTurn * kTightLoop &&
      wave.watch.stores() == stores) {
    wave.suspicion = kSuspicionAfterLoop;
  }

  const bool has_ended = wave.status == Wave::Status::kEnded;
  if (has_ended) --live_;
  if (executed > kLongestRetry && !wave.turn.retried) wave.retry = {};
  if (wave.turn.retried) passes_since_retry_ = 0;
  pass.executed += executed;
  pass.wave_ended |= has_ended;
  pass.progressed |= has_ended || wave.turn.saw_change;
  pass.polled |= wave.turn.polled || wave.turn.retried;
  pass.yielded |= wave.turn.yielded;
  pass.is_idle &= executed <= kLongestRetry;
}

Workgroup::Pass Workgroup::run(Core& core) {
  Pass pass{.is_idle = true};
  size_t at_barrier = 0;
  for (size_t index = 0; index < count_; ++index) {
    Wave& wave = *waves_[index];
    if (wave.status == Wave::Status::kAtGridBarrier) {
      const bool is_open = plan_->grid.generation >= wave.awaited_generation;
      if (is_open) wave.status = Wave::Status::kReady;
      passes_since_retry_ = 0;
      pass.yielded = true;
      pass.progressed |= is_open;
    }
    if (wave.status == Wave::Status::kReady) take_turn(index, core, pass);
    if (wave.status == Wave::Status::kAtBarrier) ++at_barrier;
  }
  for (size_t index = 0; at_barrier == live_ && index < count_; ++index) {
    Wave& wave = *waves_[index];
    if (wave.status == Wave::Status::kAtBarrier) wave.status = Wave::Status::kReady;
  }
  const bool is_retrying = passes_since_retry_ < kPassesPerRetry;
  if (is_retrying) ++passes_since_retry_;
  pass.is_idle &= is_retrying && !pass.progressed;
  return pass;
}

bool Workgroup::is_calling_host() const {
  return std::any_of(waves_.begin(), waves_.begin() + static_cast<ptrdiff_t>(count_),
                     [](const auto& wave) {
                       return wave->status != Wave::Status::kEnded && wave->retry.pc != 0 &&
                              wave->retry.address == wave->answer_address;
                     });
}

size_t Workgroup::bytes_kept() const {
  return waves_.size() * sizeof(Wave) + scratch_words_ * sizeof(u32);
}

void Workgroup::add_to(Counters& counters) const {
  counters.waves += count_;
  for (size_t index = 0; index < count_; ++index) waves_[index]->tally.add_to(counters);
}

void Workgroup::list_polls(std::vector<Poll>& polls, PollPositions& positions) const {
  for (size_t index = 0; index < count_; ++index) {
    const Wave::Retry& retry = waves_[index]->retry;
    if (waves_[index]->status == Wave::Status::kEnded || retry.pc == 0) continue;
    const auto [found, is_new] = positions.try_emplace({retry.pc, retry.address}, polls.size());
    if (is_new) {
      polls.push_back({place_of(index, retry.lane, retry.pc), retry.address, retry.value});
    } else {
      ++polls[found->second].waves;
    }
  }
}

u64 Workgroup::digest() const {
  const auto hash = [](const u32* words, size_t count) {
    return std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(words), count * sizeof(u32)});
  };
  u64 digest = 0;
  for (size_t index = 0; index < count_; ++index) {
    const Wave& wave = *waves_[index];
    digest = digest * 31 + wave.watch.stores() + hash(wave.scalars.data(), wave.scalars.size()) +
             hash(wave.row(0), plan_->vector_registers * kLanes) +
             hash(wave.row(Wave::kFirstAccumulatorRow), plan_->accumulation_registers * kLanes);
  }
  return digest;
}

Place Workgroup::place() const {
  size_t index = 0;
  while (index + 1 < count_ && waves_[index]->status == Wave::Status::kEnded) ++index;
  return place_of(index, first_lane(waves_[index]->exec()), waves_[index]->next->pc);
}

Place Workgroup::place_of(size_t wave, size_t lane, u64 pc) const {
  const u32 item = wave * kLanes + lane;
  const std::vector<u64>& returns = waves_[wave]->returns;
  return {pc,
          position_,
          {item % size_[0], item / size_[0] % size_[1], item / size_[0] / size_[1]},
          {returns.rbegin(), returns.rend()}};
}

}  // namespace rocproxy::sim::compute
