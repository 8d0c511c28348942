// The LDS instructions that touch no memory. In the shuffles, a lane that is off gives zero.

#include "compute/memory/memory.h"
#include "compute/numbers/integers.h"
#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {
namespace {

template <class Source>
const Instruction* pull(Wave& wave, const Instruction* at, const u32* values, Source source_lane) {
  const Mask lanes = wave.exec();
  Rows<3> room;
  if (lanes != kAllLanes) {
    broadcast(room.row(2), 0);
    copy_lanes(room.row(2), values, lanes);
    values = room.row(2);
  }
  u32* from = room.row(0);
  u32* result = room.row(1);
  for_all_lanes([=](size_t lane) { from[lane] = u32{source_lane(lane)} % u32{kLanes} * 4; });
  permute_lanes(result, values, from);
  wave.write_rows(at->destination, result, 1, lanes);
  return at + 1;
}

const Instruction* permute_backward(Wave& wave, const Instruction* at) {
  const u32* addresses = wave.row(at->sources[0].index);
  const u32 bias = at->immediate;
  return pull(wave, at, wave.row(at->sources[1].index),
              [=](size_t lane) { return (addresses[lane] + bias) / 4; });
}

const Instruction* permute_forward(Wave& wave, const Instruction* at) {
  const u32* addresses = wave.row(at->sources[0].index);
  const u32* values = wave.row(at->sources[1].index);
  Rows<1> result{};
  for_each_lane(wave.exec(), [&](size_t lane) {
    result.row()[(addresses[lane] + at->immediate) / 4 % kLanes] = values[lane];
  });
  wave.write_rows(at->destination, result.row(), 1, wave.exec());
  return at + 1;
}

// The offset holds the pattern, which works within each half of the wave.
const Instruction* swizzle(Wave& wave, const Instruction* at) {
  const u32 pattern = at->immediate;
  const u32* values = wave.row(at->sources[0].index);
  const u32 mask = field(pattern, 0, 5) | 32;
  if (pattern >= 0xe000) {  // for an FFT
    const u32 shift = 26 + std::popcount(mask);
    return pull(wave, at, values, [=](u32 lane) {
      return reversed_bits(lane % 32) >> (shift - 1) >> 1 | (lane & mask);
    });
  }
  if (pattern >= 0xc000) {
    const u32 rotation = flag(pattern, 10) ? -field(pattern, 5, 5) : field(pattern, 5, 5);
    return pull(wave, at, values,
                [=](u32 lane) { return (lane & mask) | ((lane + rotation) & ~mask); });
  }
  if (pattern >= 0x8000) {
    return pull(wave, at, values,
                [=](u32 lane) { return (lane & ~3U) | field(pattern, lane % 4 * 2, 2); });
  }
  return pull(wave, at, values, [=](u32 lane) {
    return ((lane & mask) | field(pattern, 5, 5)) ^ field(pattern, 10, 5);
  });
}

// The barrier across work-groups. Its operand is the number of waves that meet there, less one.
const Instruction* grid_barrier(Wave& wave, const Instruction* at) {
  wave.core->require_order();
  Grid& grid = *wave.grid;
  if (grid.arrivals++ >= wave.row(at->sources[0].index)[first_lane(wave.exec())]) {
    grid.arrivals = 0;
    ++grid.generation;
    wave.turn.saw_change = true;
    return at + 1;
  }
  wave.awaited_generation = grid.generation + 1;
  wave.status = Wave::Status::kAtGridBarrier;
  return wave.yield(at + 1);
}

constexpr Named<Handler> kExchanges[]{
    {"ds_bpermute_b32", permute_backward},
    {"ds_permute_b32", permute_forward},
    {"ds_swizzle_b32", swizzle},
    {"ds_gws_barrier", grid_barrier},
    {"ds_gws_init", do_nothing},  // each dispatch starts with a barrier of its own
    {"ds_nop", do_nothing},
};

}  // namespace

bool prepare_exchange(const Decoded& decoded, Instruction& made) {
  const Handler* run = find_named(kExchanges, decoded.name);
  if (run == nullptr) return false;
  made.run = *run;
  made.kind = InstructionClass::kLds;
  made.immediate = decoded.immediate;
  made.destination = row_of(decoded.destination);
  for (size_t k = 0; k < 2; ++k) made.sources[k] = operand(decoded, k, Type::kB32);
  return true;
}

}  // namespace rocproxy::sim::compute
