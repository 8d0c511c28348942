// Vector instructions that depend on a lane's number, or move values between lanes and scalars.

#include "compute/numbers/integers.h"
#include "compute/vector/vector.h"
#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {
namespace {

u32 value_in_lane(const Wave& wave, const Operand& source, size_t lane) {
  return source.is_vector ? wave.row(source.index)[lane] : wave.read32(source);
}

size_t chosen_lane(const Wave& wave, const Instruction* at) {
  return value_in_lane(wave, at->sources[1], 0) % kLanes;
}

// These three ignore EXEC, or only choose by it.
const Instruction* read_lane(Wave& wave, const Instruction* at) {
  wave.scalars[at->destination] = value_in_lane(wave, at->sources[0], chosen_lane(wave, at));
  return at + 1;
}

const Instruction* read_first_lane(Wave& wave, const Instruction* at) {
  wave.scalars[at->destination] = value_in_lane(wave, at->sources[0], first_lane(wave.exec()));
  return at + 1;
}

const Instruction* write_lane(Wave& wave, const Instruction* at) {
  wave.row(at->destination)[chosen_lane(wave, at)] = value_in_lane(wave, at->sources[0], 0);
  return at + 1;
}

const Instruction* swap_registers(Wave& wave, const Instruction* at) {
  Rows<1> old;
  std::memcpy(old.row(), wave.row(at->destination), sizeof old);
  wave.write_rows(at->destination, wave.row(at->sources[0].index), 1, wave.exec());
  wave.write_rows(at->sources[0].index, old.row(), 1, wave.exec());
  return at + 1;
}

// Counts the bits of half a mask that belong to lower lanes.
template <unsigned kFirstLane>
const Instruction* count_lower_lanes(Wave& wave, const Instruction* at) {
  static constexpr auto kLower = [] {
    std::array<u32, kLanes> lower{};
    for (size_t lane = 0; lane < kLanes; ++lane) lower[lane] = (only_lane(lane) - 1) >> kFirstLane;
    return lower;
  }();
  std::array<Rows<2>, 2> room;
  const u32* mask = wave.rows_of(at->sources[0], room[0].row());
  const u32* start = wave.rows_of(at->sources[1], room[1].row());
  Rows<1> result;
  for_all_lanes([&](size_t lane) {
    result.row()[lane] = count_ones(mask[lane] & kLower[lane]) + start[lane];
  });
  wave.write_rows(at->destination, result.row(), 1, wave.exec());
  return at + 1;
}

struct CrossLaneOperation {
  Handler run;
  size_t sources;
};

constexpr Named<CrossLaneOperation> kCrossLaneOperations[]{
    {"v_readlane_b32", {read_lane, 2}},
    {"v_readfirstlane_b32", {read_first_lane, 1}},
    {"v_writelane_b32", {write_lane, 2}},
    {"v_swap_b32", {swap_registers, 1}},
    {"v_mbcnt_lo_u32_b32", {count_lower_lanes<0>, 2}},
    {"v_mbcnt_hi_u32_b32", {count_lower_lanes<32>, 2}},
    {"v_nop", {do_nothing, 0}},
    {"v_clrexcp", {do_nothing, 0}},
};

}  // namespace

bool prepare_cross_lane(const Decoded& decoded, Instruction& made) {
  const CrossLaneOperation* operation = find_named(kCrossLaneOperations, decoded.name);
  if (operation == nullptr) return false;
  if (operation->sources != 0 && decoded.form >= Form::kSdwa) throw Malformed{};
  made.run = operation->run;
  made.kind = InstructionClass::kVector;
  const bool to_vector = decoded.destination >= code::kFirstVector;
  if (!to_vector && decoded.destination >= code::kZero) throw Malformed{};
  made.destination = to_vector ? row_of(decoded.destination) : decoded.destination;
  for (size_t k = 0; k < operation->sources; ++k) made.sources[k] = operand(decoded, k, Type::kB32);
  if (made.run == swap_registers && !made.sources[0].is_vector) throw Malformed{};
  return true;
}

}  // namespace rocproxy::sim::compute
