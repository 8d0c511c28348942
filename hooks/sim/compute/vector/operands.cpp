#include "compute/vector/operands.h"

#include <algorithm>
#include <cfenv>

#include "compute/numbers/floats.h"
#include "compute/vector/dpp.h"
#include "compute/vector/operation.h"
#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {
namespace {

// The rounding of one instruction, where the wave has asked for another than to the nearest.
class Rounding {
 public:
  Rounding(FloatMode mode, Type result) : mode_(is_float(result) ? mode.rounding(result) : 0) {
    constexpr std::array kModes{FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    if (mode_ != 0) std::fesetround(kModes[mode_]);
  }
  Rounding(const Rounding&) = delete;
  Rounding& operator=(const Rounding&) = delete;
  ~Rounding() {
    if (mode_ != 0) std::fesetround(FE_TONEAREST);
  }

 private:
  u32 mode_;
};

template <class T, class Change>
void change_lanes(u32* to, const u32* from, Change change) {
  for_all_lanes(
      [=](size_t lane) { Lane<T>::put(to, nullptr, lane, change(Lane<T>::get(from, lane))); });
}

// Halves are flushed while they are still bits.
void flush_lanes(u32* to, const u32* from, Type type) {
  if (type == Type::kF64) {
    change_lanes<double>(to, from, [](double x) { return flushed(x); });
  } else {
    const u32 exponent = type == Type::kF32 ? 0x7f800000 : 0x7c00;
    const u32 sign = type == Type::kF32 ? 0x80000000 : 0x8000;
    change_lanes<u32>(to, from, [=](u32 x) { return (x & exponent) == 0 ? x & sign : x; });
  }
}

const u32* select_bits(const Operand& source, u32 shift, const u32* from, u32* room) {
  if (source.width == 32) return from + shift / 32 * kLanes;
  // A 16-bit operation ignores the upper half anyway.
  if (shift == 0 && source.width == 16 && is_16_bits(source.type)) return from;
  const u32 width = source.width;
  if (source.sign_extended) {
    change_lanes<u32>(room, from, [=](u32 x) { return signed_field(x, shift, width); });
  } else {
    change_lanes<u32>(room, from, [=](u32 x) { return field(x, shift, width); });
  }
  return room;
}

// A dot product's source has both halves in use, each with a choice of its own.
const u32* arrange_pair(const Operand& source, const u32* from, u32* room) {
  const u32 low = source.part.shift;
  const u32 high = source.high_part.shift;
  const u32 signs =
      (source.part.negated ? 0x8000 : 0) | (source.high_part.negated ? 0x80000000 : 0);
  change_lanes<u32>(room, from,
                    [=](u32 x) { return (field(x, low, 16) | x >> high << 16) ^ signs; });
  return room;
}

const u32* change_sign(const Operand& source, bool negated, const u32* from, u32* room) {
  const u32 sign = source.type == Type::kF16Bits || source.type == Type::kB16 ? 0x8000 : 0x80000000;
  const u32 keep = source.absolute ? ~sign : ~0U;
  const u32 flip = negated ? sign : 0;
  const size_t top = (words_in(source.type) - 1) * kLanes;
  if (top != 0 && from != room) std::copy_n(from, kLanes, room);
  change_lanes<u32>(room + top, from + top, [=](u32 x) { return (x & keep) ^ flip; });
  return room;
}

// `room` has two rows, and `rows` may be in it.
[[gnu::noinline]] const u32* modify(FloatMode mode, const Operand& source, Part part,
                                    const u32* rows, u32* room) {
  if (source.type == Type::kF16Pair || source.type == Type::kB16Pair) {
    return arrange_pair(source, rows, room);
  }
  rows = select_bits(source, part.shift, rows, room);
  if (is_float(source.type) && mode.flushes_inputs(source.type)) {
    flush_lanes(room, rows, source.type);
    rows = room;
  }
  if (source.type == Type::kF16) {
    halves_to_floats(room, rows);
    rows = room;
  }
  return source.absolute || part.negated ? change_sign(source, part.negated, rows, room) : rows;
}

template <class T>
void scale_and_clamp(FloatMode mode, const Placement& placement, u32* rows) {
  // The hardware ignores omod in the IEEE mode, and where subnormal results are kept.
  if (placement.omod != 0 && !mode.is_ieee() && mode.flushes_results(placement.type)) {
    const T factor = std::array<T, 4>{1, 2, 4, 0.5}[placement.omod];
    change_lanes<T>(rows, rows, [=](T x) { return x * factor + 0; });
  }
  if (!placement.clamp) return;
  const bool clamps_nan = mode.clamps_nan();
  change_lanes<T>(rows, rows, [=](T x) {
    return ((x <= 0) | (clamps_nan & std::isnan(x))) ? 0 : lesser<T>(x, 1);
  });
}

void finish_float(FloatMode mode, const Placement& placement, u32* rows) {
  if (!is_float(placement.type)) return;
  if (placement.type == Type::kF64) {
    scale_and_clamp<double>(mode, placement, rows);
  } else {
    scale_and_clamp<float>(mode, placement, rows);
  }
  if (placement.type == Type::kF16) floats_to_halves(rows);
  if (mode.flushes_results(placement.type)) flush_lanes(rows, rows, placement.type);
}

void place_bits(const Placement& placement, const u32* old, u32* row) {
  const u32 shift = placement.shift;
  const u32 width = placement.width;
  const u32 bits = ((1U << width) - 1) << shift;
  const u32 kept = placement.rest == Placement::Rest::kKept ? ~bits : 0;
  const u32 taken = placement.rest == Placement::Rest::kSign ? ~0U : bits;
  for_all_lanes([=](size_t lane) {
    row[lane] =
        (static_cast<u32>(signed_field(row[lane], 0, width)) << shift & taken) | (old[lane] & kept);
  });
}

const Instruction* run_modified(Wave& wave, const Instruction* at) {
  std::array<Rows<2>, 3> room;
  std::array<const u32*, 3> rows{};
  Mask lanes = wave.exec();
  const size_t permuted = (at->variant & kPermutesSecond) != 0 ? 1 : 0;
  for (size_t k = 0; k < rows.size() && at->sources[k].type != Type::kNone; ++k) {
    const Operand& source = at->sources[k];
    rows[k] = wave.rows_of(source, room[k].row());
    if ((at->variant & kHasDpp) != 0 && k == permuted) {
      lanes = permute_for_dpp(at->immediate, lanes, rows[k], words_in(source.type), room[k].row());
      rows[k] = room[k].row();
    }
    rows[k] = modify(wave.mode, source, source.part, rows[k], room[k].row());
  }

  const Placement& placement = at->placement;
  const Rounding rounding(wave.mode, placement.type);
  Rows<2> result;
  const Mask made = at->lanes(result.row(), rows[0], rows[1], rows[2], wave.read64(at->carries));
  finish_float(wave.mode, placement, result.row());
  if (placement.width < 32) place_bits(placement, wave.row(at->destination), result.row());
  wave.write_rows(at->destination, result.row(), words_in(placement.type), lanes);
  wave.set_pair(at->mask_destination, made & lanes);
  if ((at->variant & kWritesExec) != 0) wave.set_pair(code::kExec, made & lanes);
  return at + 1;
}

// For an instruction with no modifiers, which most are.
template <size_t kSources, size_t kWords, bool kHasFloats>
const Instruction* run_plain(Wave& wave, const Instruction* at) {
  if (kHasFloats && !wave.mode.is_usual()) return run_modified(wave, at);
  std::array<Rows<2>, 3> room;
  const u32* a = wave.rows_of(at->sources[0], room[0].row());
  const u32* b = kSources > 1 ? wave.rows_of(at->sources[1], room[1].row()) : nullptr;
  const u32* c = kSources > 2 ? wave.rows_of(at->sources[2], room[2].row()) : nullptr;
  const Mask lanes = wave.exec();
  const Mask carries = wave.read64(at->carries);
  if (kWords == 0 || lanes == kAllLanes) {
    u32* destination = kWords == 0 ? nullptr : wave.row(at->destination);
    wave.set_pair(at->mask_destination, at->lanes(destination, a, b, c, carries) & lanes);
  } else {
    Rows<2> result;
    wave.set_pair(at->mask_destination, at->lanes(result.row(), a, b, c, carries) & lanes);
    wave.write_rows(at->destination, result.row(), kWords, lanes);
  }
  return at + 1;
}

template <size_t kSources, bool kHasFloats>
constexpr std::array<Handler, 3> kPlainByWords{run_plain<kSources, 0, kHasFloats>,
                                               run_plain<kSources, 1, kHasFloats>,
                                               run_plain<kSources, 2, kHasFloats>};
template <bool kHasFloats>
constexpr std::array kPlainHandlers{kPlainByWords<1, kHasFloats>, kPlainByWords<2, kHasFloats>,
                                    kPlainByWords<3, kHasFloats>};

bool is_modified(const Operand& source) {
  const bool is_pair = source.type == Type::kF16Pair || source.type == Type::kB16Pair;
  return source.type == Type::kF16 || source.width != 32 || source.absolute ||
         source.part.negated || source.part.shift != 0 ||
         (is_pair && (source.high_part.shift != 16 || source.high_part.negated));
}

// One half of a packed instruction.
void run_half(Wave& wave, const Instruction* at, Part Operand::*half, u32* result) {
  std::array<Rows<2>, 3> room;
  std::array<const u32*, 3> rows{};
  for (size_t k = 0; k < rows.size() && at->sources[k].type != Type::kNone; ++k) {
    const Operand& source = at->sources[k];
    Part part = source.*half;
    if (source.is_vector) {
      rows[k] = wave.row(source.index + part.shift / 32);
    } else {
      broadcast(room[k].row(), wave.read64(source) >> (part.shift & 32));
      rows[k] = room[k].row();
    }
    part.shift %= 32;
    if (source.width == 32 && !part.negated && wave.mode.is_usual()) continue;
    rows[k] = modify(wave.mode, source, part, rows[k], room[k].row());
  }
  const bool takes_second = (at->variant & kMovesPair) != 0 && half == &Operand::high_part;
  at->lanes(result, rows[takes_second ? 1 : 0], rows[1], rows[2], 0);
  finish_float(wave.mode, at->placement, result);
}

}  // namespace

Handler vector_handler(const Instruction& made) {
  const Placement& placement = made.placement;
  if (made.variant != 0 || placement.type == Type::kF16 || placement.width != 32 ||
      placement.clamp || placement.omod != 0 || std::ranges::any_of(made.sources, is_modified)) {
    return run_modified;
  }
  size_t sources = 0;
  bool has_floats = is_float(placement.type);
  for (const Operand& source : made.sources) {
    if (source.type != Type::kNone) ++sources;
    has_floats |= is_float(source.type);
  }
  return (has_floats ? kPlainHandlers<true>
                     : kPlainHandlers<false>)[sources - 1][words_in(placement.type)];
}

const Instruction* run_packed(Wave& wave, const Instruction* at) {
  const Rounding rounding(wave.mode, at->placement.type);
  Rows<2> result;
  u32* low = result.row(0);
  u32* high = result.row(1);
  run_half(wave, at, &Operand::part, low);
  run_half(wave, at, &Operand::high_part, high);
  const bool is_narrow = is_16_bits(at->placement.type);
  if (is_narrow) for_all_lanes([=](size_t lane) { low[lane] |= high[lane] << 16; });
  wave.write_rows(at->destination, low, is_narrow ? 1 : 2, wave.exec());
  return at + 1;
}

}  // namespace rocproxy::sim::compute
