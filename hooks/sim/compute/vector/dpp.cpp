#include "compute/vector/dpp.h"

#include "compute/numbers/cpu.h"

namespace rocproxy::sim::compute {
namespace {

constexpr int kAbsent = -1;
constexpr int kNoSuchControl = -2;
constexpr u32 kControls = 0x160;

int source_across_rows(u32 control, int lane) {
  const int row = lane & ~15;
  switch (control) {
    case 0x130:  // wave_shl
      return lane < 63 ? lane + 1 : kAbsent;
    case 0x134:  // wave_rol
      return (lane + 1) & 63;
    case 0x138:  // wave_shr
      return lane > 0 ? lane - 1 : kAbsent;
    case 0x13c:  // wave_ror
      return (lane - 1) & 63;
    case 0x140:  // row_mirror
      return lane ^ 15;
    case 0x141:  // row_half_mirror
      return lane ^ 7;
    case 0x142:  // row_bcast:15
      return row > 0 ? row - 1 : kAbsent;
    case 0x143:  // row_bcast:31
      return lane > 31 ? 31 : kAbsent;
    default:
      return kNoSuchControl;
  }
}

int source_lane(u32 control, int lane) {
  const int row = lane & ~15;
  const int column = lane & 15;
  const auto step = static_cast<int>(control & 15);
  if (control < 0x100) return (lane & ~3) | static_cast<int>(field(control, lane % 4 * 2, 2));
  switch (control >> 4) {
    case 0x10:  // row_shl
      return column + step < 16 ? lane + step : kAbsent;
    case 0x11:  // row_shr
      return column >= step ? lane - step : kAbsent;
    case 0x12:  // row_ror
      return row | ((column - step) & 15);
    case 0x15:  // row_newbcast
      return row | step;
    default:
      return source_across_rows(control, lane);
  }
}

struct Shuffle {
  std::array<u32, kLanes> offsets{};  // for permute_lanes
  Mask present = 0;
};

const Shuffle& shuffle_for(u32 control) {
  static const auto shuffles = [] {
    std::array<Shuffle, kControls> made;
    for (u32 each = 0; each < kControls; ++each) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const int source = source_lane(each, static_cast<int>(lane));
        made[each].offsets[lane] = 4 * (source < 0 ? lane : source);
        if (source >= 0) made[each].present |= only_lane(lane);
      }
    }
    return made;
  }();
  return shuffles[control];
}

// A row is 16 lanes, and a bank is the same four lanes of each row.
Mask enabled_lanes(u32 rows, u32 banks) {
  Mask in_row = 0;
  Mask row_starts = 0;
  for (unsigned k = 0; k < 4; ++k) {
    in_row |= Mask{field(banks, k, 1)} * 15 << 4 * k;
    row_starts |= Mask{field(rows, k, 1)} << 16 * k;
  }
  return in_row * row_starts;
}

}  // namespace

i32 dpp_setting(const Decoded& decoded) {
  const auto& dpp = decoded.dpp;
  if (source_lane(dpp.control, 0) == kNoSuchControl) throw Malformed{};
  return dpp.control | (dpp.zero_if_absent ? 1 : 0) << 9 | dpp.rows << 10 | dpp.banks << 14;
}

Mask permute_for_dpp(i32 setting, Mask exec, const u32* from, size_t words, u32* to) {
  const Shuffle& shuffle = shuffle_for(field(setting, 0, 9));
  Mask present = shuffle.present;
  Rows<2> room;
  u32* kept = room.row(0);
  if (exec != kAllLanes) {  // a lane that is switched off is absent too
    expand(room.row(1), exec);
    permute_lanes(kept, room.row(1), shuffle.offsets.data());
    present &= top_bits(kept);
  }
  expand(kept, present);
  for (size_t at = 0; at < words * kLanes; at += kLanes) {
    permute_lanes(to + at, from + at, shuffle.offsets.data());
    for_all_lanes([=](size_t lane) { to[at + lane] &= kept[lane]; });
  }
  const Mask enabled = exec & enabled_lanes(field(setting, 10, 4), field(setting, 14, 4));
  return flag(setting, 9) ? enabled : enabled & present;
}

}  // namespace rocproxy::sim::compute
