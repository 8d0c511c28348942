// Scalar arithmetic, logic and compares. Each operation is a lambda, whose parameters say how wide
// its operands are. One that sets the condition code takes it last.

#include <string>

#include "compute/numbers/integers.h"
#include "compute/scalar/scalar.h"
#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {
namespace {

// What an instruction does with its lambda's result.
enum class Effect : u8 {
  kWrite,
  kWriteAndTest,  // SCC says whether it is not zero
  kSaveExec,      // it goes to EXEC, and the old EXEC to the destination
  kWriteExec,     // it goes to both
};

struct ScalarOperation {
  Handler run;
  std::array<Type, 2> types;
  u16 implied = code::kNone;  // the second operand, if the instruction does not name it
};

constexpr u16 kOwnDestination = code::kNone - 1;

template <class T>
constexpr Type kScalarType =
    sizeof(T) < 8 ? Type::kB32 : (std::is_signed_v<T> ? Type::kI64 : Type::kB64);

template <class T>
T read_scalar(const Wave& wave, const Operand& from) {
  return static_cast<T>(sizeof(T) == 8 ? wave.read64(from) : wave.read32(from));
}

template <class F, Effect kEffect, class A, class B, class... Condition>
const Instruction* run_scalar(Wave& wave, const Instruction* at) {
  const auto result = [&] {
    const A a = read_scalar<A>(wave, at->sources[0]);
    if constexpr (std::is_void_v<B>) {
      return F{}(a);
    } else {
      return F{}(a, read_scalar<B>(wave, at->sources[1]),
                 static_cast<Condition>(wave.scalars[slot::kScc])...);
    }
  }();
  if constexpr (std::is_same_v<decltype(result), const bool>) {
    wave.scalars[slot::kScc] = result;
  } else if constexpr (sizeof result < 8) {
    wave.scalars[at->destination] = result;
  } else {
    wave.set_pair(at->destination, kEffect == Effect::kSaveExec ? wave.exec() : result);
  }
  if constexpr (kEffect >= Effect::kSaveExec) wave.set_pair(code::kExec, result);
  if constexpr (kEffect != Effect::kWrite) wave.scalars[slot::kScc] = result != 0;
  return at + 1;
}

template <Effect kEffect, class F, class R, class A>
constexpr ScalarOperation describe_scalar(R (F::* /*call*/)(A) const) {
  return {run_scalar<F, kEffect, A, void>, {kScalarType<A>, Type::kNone}};
}
template <Effect kEffect, class F, class R, class A, class B, class... Condition>
constexpr ScalarOperation describe_scalar(R (F::* /*call*/)(A, B, Condition...) const) {
  return {run_scalar<F, kEffect, A, B, Condition...>, {kScalarType<A>, kScalarType<B>}};
}

template <Effect kEffect = Effect::kWrite, class F>
constexpr ScalarOperation salu(F /*operation*/, u16 implied = code::kNone) {
  ScalarOperation operation = describe_scalar<kEffect>(&F::operator());
  operation.implied = implied;
  return operation;
}
template <class F>
constexpr ScalarOperation tested(F operation) {
  return salu<Effect::kWriteAndTest>(operation);
}
template <class F>
constexpr ScalarOperation saving_exec(F operation) {
  return salu<Effect::kSaveExec>(operation, code::kExec);
}

template <class T>
constexpr auto kAnd = [](T a, T b) -> T { return a & b; };
template <class T>
constexpr auto kOr = [](T a, T b) -> T { return a | b; };
template <class T>
constexpr auto kXor = [](T a, T b) -> T { return a ^ b; };
template <class T>
constexpr auto kAndNot = [](T a, T b) -> T { return a & ~b; };
template <class T>
constexpr auto kOrNot = [](T a, T b) -> T { return a | ~b; };
template <class T>
constexpr auto kNand = [](T a, T b) -> T { return ~(a & b); };
template <class T>
constexpr auto kNor = [](T a, T b) -> T { return ~(a | b); };
template <class T>
constexpr auto kXnor = [](T a, T b) -> T { return ~(a ^ b); };
template <class T>
constexpr auto kSelect = [](T a, T b, u32& scc) { return scc != 0 ? a : b; };
template <class T>
constexpr auto kShiftLeft = [](T a, u32 b) { return shifted_left(a, b); };
template <class T>
constexpr auto kShiftRight = [](T a, u32 b) { return shifted_right(a, b); };
template <class T>
constexpr auto kExtract = [](T a, u32 b) { return extracted(a, b, field(b, 16, 7)); };
template <class T>
constexpr auto kClearBit = [](u32 bit, T old) -> T { return old & ~shifted_left<T>(1, bit); };
template <class T>
constexpr auto kSetBit = [](u32 bit, T old) -> T { return old | shifted_left<T>(1, bit); };
template <class T, u32 kWanted>
constexpr auto kTestBit = [](T a, u32 bit) { return (shifted_right(a, bit) & 1) == kWanted; };
constexpr auto kNotAnd = [](u64 a, u64 b) { return ~a & b; };

template <class T>
constexpr auto kLeast = [](T a, T b, u32& scc) {
  scc = a < b;
  return lesser(a, b);
};
template <class T>
constexpr auto kGreatest = [](T a, T b, u32& scc) {
  scc = a > b;
  return greater(a, b);
};

constexpr u32 keep_carry(u64 sum, u32& scc) {
  scc = sum >> 32 != 0;
  return static_cast<u32>(sum);
}
constexpr u32 keep_overflow(i64 sum, u32& scc) {
  scc = sum != static_cast<i32>(sum);
  return static_cast<u32>(sum);
}
template <int kShift>
constexpr auto kShiftAndAdd =
    [](u32 a, u32 b, u32& scc) { return keep_carry((u64{a} << kShift) + b, scc); };

constexpr u32 magnitude(u32 x) { return static_cast<i32>(x) < 0 ? -x : x; }

// One bit for each group of four that has any.
template <class T>
constexpr T quad_mask(T bits) {
  T quads = 0;
  for (u32 quad = 0; quad < kBitsIn<T> / 4; ++quad) {
    quads |= T{(bits >> 4 * quad & 15) != 0} << quad;
  }
  return quads;
}

// Each bit, `copies` times.
template <class T>
constexpr T replicated(T bits, u32 copies) {
  T wide = 0;
  for (u32 bit = 0; bit < kBitsIn<T>; ++bit) wide |= (bits >> bit / copies & 1) << bit;
  return wide;
}

constexpr Named<ScalarOperation> kScalarOperations[]{
    {"add_u32", salu(kShiftAndAdd<0>)},
    {"sub_u32", salu([](u32 a, u32 b, u32& scc) { return keep_carry(u64{a} - b, scc); })},
    {"addc_u32", salu([](u32 a, u32 b, u32& scc) { return keep_carry(u64{a} + b + scc, scc); })},
    {"subb_u32", salu([](u32 a, u32 b, u32& scc) { return keep_carry(u64{a} - b - scc, scc); })},
    {"add_i32", salu([](i32 a, i32 b, u32& scc) { return keep_overflow(i64{a} + b, scc); })},
    {"sub_i32", salu([](i32 a, i32 b, u32& scc) { return keep_overflow(i64{a} - b, scc); })},
    {"lshl1_add_u32", salu(kShiftAndAdd<1>)},
    {"lshl2_add_u32", salu(kShiftAndAdd<2>)},
    {"lshl3_add_u32", salu(kShiftAndAdd<3>)},
    {"lshl4_add_u32", salu(kShiftAndAdd<4>)},
    {"mul_i32", salu([](u32 a, u32 b) { return a * b; })},
    {"mul_hi_u32", salu([](u32 a, u32 b) { return high_product(a, b); })},
    {"mul_hi_i32", salu([](i32 a, i32 b) { return high_product(a, b); })},
    {"min_i32", salu(kLeast<i32>)},
    {"min_u32", salu(kLeast<u32>)},
    {"max_i32", salu(kGreatest<i32>)},
    {"max_u32", salu(kGreatest<u32>)},
    {"abs_i32", tested([](u32 a) { return magnitude(a); })},
    {"absdiff_i32", tested([](u32 a, u32 b) { return magnitude(a - b); })},

    {"mov_b32", salu([](u32 a) { return a; })},
    {"mov_b64", salu([](u64 a) { return a; })},
    {"cselect_b32", salu(kSelect<u32>)},
    {"cselect_b64", salu(kSelect<u64>)},
    {"cmov_b32", salu(kSelect<u32>, kOwnDestination)},
    {"cmov_b64", salu(kSelect<u64>, kOwnDestination)},
    {"sext_i32_i8", salu([](u32 a) { return signed_field(a, 0, 8); })},
    {"sext_i32_i16", salu([](u32 a) { return signed_field(a, 0, 16); })},
    {"pack_ll_b32_b16", salu([](u32 a, u32 b) { return (a & 0xffff) | b << 16; })},
    {"pack_lh_b32_b16", salu([](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); })},
    {"pack_hh_b32_b16", salu([](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); })},

    {"not_b32", tested([](u32 a) { return ~a; })},
    {"not_b64", tested([](u64 a) { return ~a; })},
    {"and_b32", tested(kAnd<u32>)},
    {"and_b64", tested(kAnd<u64>)},
    {"or_b32", tested(kOr<u32>)},
    {"or_b64", tested(kOr<u64>)},
    {"xor_b32", tested(kXor<u32>)},
    {"xor_b64", tested(kXor<u64>)},
    {"andn2_b32", tested(kAndNot<u32>)},
    {"andn2_b64", tested(kAndNot<u64>)},
    {"orn2_b32", tested(kOrNot<u32>)},
    {"orn2_b64", tested(kOrNot<u64>)},
    {"nand_b32", tested(kNand<u32>)},
    {"nand_b64", tested(kNand<u64>)},
    {"nor_b32", tested(kNor<u32>)},
    {"nor_b64", tested(kNor<u64>)},
    {"xnor_b32", tested(kXnor<u32>)},
    {"xnor_b64", tested(kXnor<u64>)},

    {"and_saveexec_b64", saving_exec(kAnd<u64>)},
    {"or_saveexec_b64", saving_exec(kOr<u64>)},
    {"xor_saveexec_b64", saving_exec(kXor<u64>)},
    {"andn1_saveexec_b64", saving_exec(kNotAnd)},
    {"andn2_saveexec_b64", saving_exec(kAndNot<u64>)},
    {"orn1_saveexec_b64", saving_exec([](u64 a, u64 b) { return ~a | b; })},
    {"orn2_saveexec_b64", saving_exec(kOrNot<u64>)},
    {"nand_saveexec_b64", saving_exec(kNand<u64>)},
    {"nor_saveexec_b64", saving_exec(kNor<u64>)},
    {"xnor_saveexec_b64", saving_exec(kXnor<u64>)},
    {"andn1_wrexec_b64", salu<Effect::kWriteExec>(kNotAnd, code::kExec)},
    {"andn2_wrexec_b64", salu<Effect::kWriteExec>(kAndNot<u64>, code::kExec)},

    {"lshl_b32", tested(kShiftLeft<u32>)},
    {"lshl_b64", tested(kShiftLeft<u64>)},
    {"lshr_b32", tested(kShiftRight<u32>)},
    {"lshr_b64", tested(kShiftRight<u64>)},
    {"ashr_i32", tested(kShiftRight<i32>)},
    {"ashr_i64", tested(kShiftRight<i64>)},
    {"bfm_b32", salu([](u32 a, u32 b) { return field_mask<u32>(a, b); })},
    {"bfm_b64", salu([](u32 a, u32 b) { return field_mask<u64>(a, b); })},
    {"bfe_u32", tested(kExtract<u32>)},
    {"bfe_i32", tested(kExtract<i32>)},
    {"bfe_u64", tested(kExtract<u64>)},
    {"bfe_i64", tested(kExtract<i64>)},
    {"bitset0_b32", salu(kClearBit<u32>, kOwnDestination)},
    {"bitset0_b64", salu(kClearBit<u64>, kOwnDestination)},
    {"bitset1_b32", salu(kSetBit<u32>, kOwnDestination)},
    {"bitset1_b64", salu(kSetBit<u64>, kOwnDestination)},
    {"brev_b32", salu([](u32 a) { return reversed_bits(a); })},
    {"brev_b64", salu([](u64 a) { return join(reversed_bits(a >> 32), reversed_bits(a)); })},
    {"bitreplicate_b64_b32", salu([](u32 a) { return replicated<u64>(a, 2); })},
    {"quadmask_b32", tested([](u32 a) { return quad_mask(a); })},
    {"quadmask_b64", tested([](u64 a) { return quad_mask(a); })},
    {"wqm_b32", tested([](u32 a) { return replicated(quad_mask(a), 4); })},
    {"wqm_b64", tested([](u64 a) { return replicated(quad_mask(a), 4); })},

    {"bcnt0_i32_b32", tested([](u32 a) { return std::popcount(~a); })},
    {"bcnt0_i32_b64", tested([](u64 a) { return std::popcount(~a); })},
    {"bcnt1_i32_b32", tested([](u32 a) { return std::popcount(a); })},
    {"bcnt1_i32_b64", tested([](u64 a) { return std::popcount(a); })},
    {"ff0_i32_b32", salu([](u32 a) { return lowest_one(~a); })},
    {"ff0_i32_b64", salu([](u64 a) { return lowest_one(~a); })},
    {"ff1_i32_b32", salu([](u32 a) { return lowest_one(a); })},
    {"ff1_i32_b64", salu([](u64 a) { return lowest_one(a); })},
    {"flbit_i32_b32", salu([](u32 a) { return highest_one(a); })},
    {"flbit_i32_b64", salu([](u64 a) { return highest_one(a); })},
    {"flbit_i32", salu([](i32 a) { return highest_unlike_sign(a); })},
    {"flbit_i32_i64", salu([](i64 a) { return highest_unlike_sign(a); })},

    {"cmp_eq_i32", salu([](i32 a, i32 b) { return a == b; })},
    {"cmp_lg_i32", salu([](i32 a, i32 b) { return a != b; })},
    {"cmp_gt_i32", salu([](i32 a, i32 b) { return a > b; })},
    {"cmp_ge_i32", salu([](i32 a, i32 b) { return a >= b; })},
    {"cmp_lt_i32", salu([](i32 a, i32 b) { return a < b; })},
    {"cmp_le_i32", salu([](i32 a, i32 b) { return a <= b; })},
    {"cmp_eq_u32", salu([](u32 a, u32 b) { return a == b; })},
    {"cmp_lg_u32", salu([](u32 a, u32 b) { return a != b; })},
    {"cmp_gt_u32", salu([](u32 a, u32 b) { return a > b; })},
    {"cmp_ge_u32", salu([](u32 a, u32 b) { return a >= b; })},
    {"cmp_lt_u32", salu([](u32 a, u32 b) { return a < b; })},
    {"cmp_le_u32", salu([](u32 a, u32 b) { return a <= b; })},
    {"cmp_eq_u64", salu([](u64 a, u64 b) { return a == b; })},
    {"cmp_lg_u64", salu([](u64 a, u64 b) { return a != b; })},
    {"bitcmp0_b32", salu(kTestBit<u32, 0>)},
    {"bitcmp0_b64", salu(kTestBit<u64, 0>)},
    {"bitcmp1_b32", salu(kTestBit<u32, 1>)},
    {"bitcmp1_b64", salu(kTestBit<u64, 1>)},
};

// s_movk, s_cmpk and their kin are ordinary operations, on the destination and a constant.
bool prepare_with_constant(const Decoded& decoded, std::string_view name, Instruction& made) {
  const size_t letter = name.find("k_");
  if (letter == std::string_view::npos) return false;
  const bool moves = name.ends_with("movk_i32");
  const std::string plain =
      std::string(name.substr(0, letter)).append(moves ? "_b32" : name.substr(letter + 1));
  const ScalarOperation* operation = find_named(kScalarOperations, plain);
  if (operation == nullptr) return false;
  made.run = operation->run;
  const auto bits = static_cast<u32>(decoded.immediate);
  made.sources[moves ? 0 : 1] = constant_operand(name.ends_with("_u32") ? bits & 0xffff : bits);
  made.sources[moves ? 1 : 0] = register_operand(decoded.destination, Type::kB32);
  return true;
}

// M0 is added to the source's number, or to the destination's.
template <bool kToDestination>
const Instruction* move_relative(Wave& wave, const Instruction* at) {
  Operand source = at->sources[0];
  size_t destination = at->destination;
  const u32 distance = wave.scalars[code::kM0];
  if constexpr (kToDestination) {
    destination = (destination + distance) % code::kZero;
  } else {
    source.index = (source.index + distance) % code::kZero;
  }
  const u64 value = wave.read64(source);
  std::memcpy(&wave.scalars[destination], &value, words_in(source.type) * sizeof(u32));
  return at + 1;
}

constexpr Named<ScalarOperation> kRelativeMoves[]{
    {"movrels_b32", {move_relative<false>, {Type::kB32}}},
    {"movrels_b64", {move_relative<false>, {Type::kB64}}},
    {"movreld_b32", {move_relative<true>, {Type::kB32}}},
    {"movreld_b64", {move_relative<true>, {Type::kB64}}},
};

}  // namespace

bool prepare_scalar_arithmetic(const Decoded& decoded, Instruction& made) {
  const std::string_view name = decoded.name.substr(2);
  made.kind = InstructionClass::kScalar;
  if (decoded.destination != code::kNone) made.destination = decoded.destination;
  if (decoded.encoding == Encoding::kSopk) return prepare_with_constant(decoded, name, made);

  const ScalarOperation* operation = find_named(kScalarOperations, name);
  if (operation == nullptr) operation = find_named(kRelativeMoves, name);
  if (operation == nullptr) return false;
  made.run = operation->run;
  made.sources[0] = operand(decoded, 0, operation->types[0]);
  const u16 implied = operation->implied == kOwnDestination ? made.destination : operation->implied;
  made.sources[1] = implied == code::kNone ? operand(decoded, 1, operation->types[1])
                                           : register_operand(implied, operation->types[1]);
  return true;
}

}  // namespace rocproxy::sim::compute
