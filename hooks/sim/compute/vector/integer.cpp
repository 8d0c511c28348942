// Vector instructions on integers and bits.

#include "compute/numbers/integers.h"
#include "compute/vector/operation.h"

namespace rocproxy::sim::compute {
namespace {

template <class T>
using Wider = std::conditional_t<sizeof(T) == 2, i32, i64>;

// These wrap around, or with the clamp bit saturate.
template <class T>
constexpr auto kAdd = valu([](T a, T b) { return static_cast<T>(static_cast<u32>(a) + b); },
                           [](T a, T b) { return saturated<T>(Wider<T>{a} + b); });
template <class T>
constexpr auto kSubtract = valu([](T a, T b) { return static_cast<T>(static_cast<u32>(a) - b); },
                                [](T a, T b) { return saturated<T>(Wider<T>{a} - b); });
template <class Factor, class Sum>
constexpr auto kMultiplyAdd =
    valu([](Factor a, Factor b, Sum c) { return static_cast<Sum>(static_cast<u32>(a) * b + c); },
         [](Factor a, Factor b, Sum c) { return saturated<Sum>(i64{a} * b + c); });

template <class T>
constexpr auto kMin = valu([](T a, T b) { return lesser(a, b); });
template <class T>
constexpr auto kMax = valu([](T a, T b) { return greater(a, b); });
template <class T>
constexpr auto kMin3 = valu([](T a, T b, T c) { return lesser(lesser(a, b), c); });
template <class T>
constexpr auto kMax3 = valu([](T a, T b, T c) { return greater(greater(a, b), c); });
template <class T>
constexpr auto kMedian =
    valu([](T a, T b, T c) { return bounded(c, lesser(a, b), greater(a, b)); });
template <class T>
constexpr auto kLeftBy = valu([](u32 distance, T a) { return shifted_left(a, distance); });
template <class T>
constexpr auto kRightBy = valu([](u32 distance, T a) { return shifted_right(a, distance); });

constexpr Flagged<u32> add_with_carry(u32 a, u32 b, u32 carry) {
  return {a + b + carry, static_cast<bool>((a + b < a) | (a + b + carry < carry))};
}
constexpr Flagged<u32> subtract_with_borrow(u32 a, u32 b, u32 borrow) {
  return {a - b - borrow, static_cast<bool>((a < b) | (a - b < borrow))};
}
constexpr Flagged<u32> stopping_at(u32 limit, Flagged<u32> result) {
  return {result.flag ? limit : result.value, result.flag};
}

using Unsigned64 = Words<Type::kB64>;
using Signed64 = Words<Type::kI64>;

// The mask is bit 64 of the sum: its carry, or for signed numbers its sign.
template <class T>
Mask multiply_add_wide(u32* result, const u32* a, const u32* b, const u32* c, Mask carries) {
  constexpr auto kWideSum = valu([](Unsigned64 x, Unsigned64 y) {
    const u32 low = x.low + y.low;
    const u32 high = x.high + y.high + (low < x.low ? 1 : 0);
    const u32 top = (x.high & y.high) | ((x.high ^ y.high) & (std::is_signed_v<T> ? high : ~high));
    return Flagged<Unsigned64>{{low, high}, static_cast<i32>(top) < 0};
  });
  Rows<2> product;
  multiply_wide<T>(product.row(), a, b);
  return kWideSum.lanes(result, product.row(), c, nullptr, carries);
}

constexpr auto kSubtractOut =
    valu([](u32 a, u32 b) { return subtract_with_borrow(a, b, 0); },
         [](u32 a, u32 b) { return stopping_at(0, subtract_with_borrow(a, b, 0)); });
constexpr auto kSubtractThrough =
    valu([](u32 a, u32 b, Carry c) { return subtract_with_borrow(a, b, c.bit()); },
         [](u32 a, u32 b, Carry c) { return stopping_at(0, subtract_with_borrow(a, b, c.bit())); });

constexpr u32 u24(u32 x) { return field(x, 0, 24); }
constexpr i32 i24(u32 x) { return signed_field(x, 0, 24); }

constexpr u32 distance(u32 a, u32 b) { return greater(a, b) - lesser(a, b); }

// The sum of `term` over the pairs of `kWidth`-bit elements of two words.
template <unsigned kWidth, bool kSigned, unsigned kFrom = 0, class Term>
constexpr auto sum_of_elements(u32 a, u32 b, Term term) {
  const auto element = [](u32 word) {
    return kSigned ? signed_field(word, kFrom, kWidth)
                   : static_cast<i32>(field(word, kFrom, kWidth));
  };
  if constexpr (kFrom + kWidth == 32) {
    return term(element(a), element(b));
  } else {
    return term(element(a), element(b)) +
           sum_of_elements<kWidth, kSigned, kFrom + kWidth>(a, b, term);
  }
}

template <unsigned kWidth, class T, class Packed = Raw<kWidth == 16 ? Type::kB16Pair : Type::kB32>>
constexpr auto kDot = valu(
    [](Packed a, Packed b, u32 c) {
      const auto product = [](i32 x, i32 y) { return static_cast<u32>(x) * y; };
      return c + sum_of_elements<kWidth, std::is_signed_v<T>>(a.bits, b.bits, product);
    },
    [](Packed a, Packed b, T c) {
      const auto product = [](i32 x, i32 y) { return i64{x} * y; };
      return saturated<T>(c +
                          sum_of_elements<kWidth, std::is_signed_v<T>>(a.bits, b.bits, product));
    });

template <unsigned kWidth>
constexpr u32 sum_of_distances(u32 a, u32 b) {
  return sum_of_elements<kWidth, false>(a, b, [](u32 x, u32 y) { return distance(x, y); });
}
// Leaves out the bytes that are zero in `b`.
constexpr u32 masked_distances(u32 a, u32 b) {
  return sum_of_elements<8, false>(a, b, [](u32 x, u32 y) { return y == 0 ? 0 : distance(x, y); });
}

template <u32 (*kSum)(u32, u32), unsigned kShift = 0>
constexpr auto kDistances =
    valu([](u32 a, u32 b, u32 c) { return (kSum(a, b) << kShift) + c; },
         [](u32 a, u32 b, u32 c) { return saturated<u32>((u64{kSum(a, b)} << kShift) + c); });

// Four sums, each with `a` one byte further on.
template <u32 (*kSum)(u32, u32)>
constexpr auto kSlidingDistances = valu([](u64 a, u32 b, u64 c) {
  u64 sums = 0;
  for (unsigned k = 0; k < 4; ++k) {
    sums |= ((kSum(a >> 8 * k, b) + (c >> 16 * k)) & 0xffff) << 16 * k;
  }
  return sums;
});

constexpr u32 aligned_bits(u32 high, u32 low, u32 shift) {
  return low >> shift % 32 | high << 1 << (31 - shift % 32);
}

constexpr u32 permuted_byte(u32 high, u32 low, u32 selector) {
  const u32 byte = field((selector & 4) != 0 ? high : low, selector % 4 * 8, 8);
  const u32 sign = -field((selector & 2) != 0 ? high : low, selector % 2 * 16 + 15, 1) & 0xff;
  return selector < 8 ? byte : (selector < 12 ? sign : (selector == 12 ? 0 : 0xff));
}

constexpr Unsigned64 words_left(u32 distance, Unsigned64 a) {
  const u32 low = shifted_left(a.low, distance);
  const u32 high = shifted_left(a.high, distance) | a.low >> 1 >> (31 - distance % 32);
  const bool is_far = (distance & 32) != 0;
  return {is_far ? 0 : low, is_far ? low : high};
}

// `Half` says whether the sign is extended.
template <class Half>
constexpr Unsigned64 words_right(u32 distance, u32 low, Half high) {
  const u32 near_low = aligned_bits(high, low, distance);
  const u32 near_high = shifted_right(high, distance);
  const u32 sign = std::is_signed_v<Half> ? high >> 31 : 0;
  const bool is_far = (distance & 32) != 0;
  return {is_far ? near_high : near_low, is_far ? sign : near_high};
}

constexpr auto kMove = valu([](u32 a) { return a; });

constexpr Named<VectorOperation> kIntegerOperations[]{
    {"mov_b32", kMove},
    {"accvgpr_mov_b32", kMove},
    {"accvgpr_read_b32", kMove},
    {"accvgpr_write_b32", kMove},
    {"cndmask_b32", valu([](u32 a, u32 b, Carry c) { return (a & ~c.all) | (b & c.all); })},

    {"add_u32", kAdd<u32>},
    {"add_i32", kAdd<i32>},
    {"add_u16", kAdd<u16>},
    {"add_i16", selecting(kAdd<i16>)},
    {"sub_u32", kSubtract<u32>},
    {"sub_i32", kSubtract<i32>},
    {"sub_u16", kSubtract<u16>},
    {"sub_i16", selecting(kSubtract<i16>)},
    {"subrev_u32", reversed(kSubtract<u32>)},
    {"subrev_u16", reversed(kSubtract<u16>)},
    {"add_co_u32", valu([](u32 a, u32 b) { return add_with_carry(a, b, 0); },
                        [](u32 a, u32 b) { return stopping_at(~0U, add_with_carry(a, b, 0)); })},
    {"addc_co_u32",
     valu([](u32 a, u32 b, Carry c) { return add_with_carry(a, b, c.bit()); },
          [](u32 a, u32 b, Carry c) { return stopping_at(~0U, add_with_carry(a, b, c.bit())); })},
    {"sub_co_u32", kSubtractOut},
    {"subrev_co_u32", reversed(kSubtractOut)},
    {"subb_co_u32", kSubtractThrough},
    {"subbrev_co_u32", reversed(kSubtractThrough)},
    {"add3_u32", valu([](u32 a, u32 b, u32 c) { return a + b + c; })},
    {"xad_u32", valu([](u32 a, u32 b, u32 c) { return (a ^ b) + c; })},
    {"lshl_add_u32", valu([](u32 a, u32 b, u32 c) { return shifted_left(a, b) + c; })},
    {"add_lshl_u32", valu([](u32 a, u32 b, u32 c) { return shifted_left(a + b, c); })},

    {"mul_lo_u32", valu([](u32 a, u32 b) { return a * b; })},
    {"mul_lo_u16", valu([](u16 a, u16 b) { return static_cast<u16>(u32{a} * b); })},
    {"mul_hi_u32", valu([](u32 a, u32 b) { return high_product(a, b); })},
    {"mul_hi_i32", valu([](i32 a, i32 b) { return high_product(a, b); })},
    {"mul_u32_u24", valu([](u32 a, u32 b) { return u24(a) * u24(b); },
                         [](u32 a, u32 b) { return saturated<u32>(i64{u24(a)} * u24(b)); })},
    {"mul_i32_i24", valu([](u32 a, u32 b) { return static_cast<u32>(i24(a)) * i24(b); },
                         [](u32 a, u32 b) { return saturated<i32>(i64{i24(a)} * i24(b)); })},
    {"mul_hi_u32_u24", valu([](u32 a, u32 b) { return high_product(u24(a), u24(b)); })},
    {"mul_hi_i32_i24", valu([](u32 a, u32 b) { return high_product(i24(a), i24(b)); })},
    {"mad_u32_u24",
     valu([](u32 a, u32 b, u32 c) { return u24(a) * u24(b) + c; },
          [](u32 a, u32 b, u32 c) { return saturated<u32>(i64{u24(a)} * u24(b) + c); })},
    {"mad_i32_i24",
     valu([](u32 a, u32 b, u32 c) { return static_cast<u32>(i24(a)) * i24(b) + c; },
          [](u32 a, u32 b, i32 c) { return saturated<i32>(i64{i24(a)} * i24(b) + c); })},
    {"mad_legacy_u16", kMultiplyAdd<u16, u16>},
    {"mad_legacy_i16", kMultiplyAdd<i16, i16>},
    {"mad_u16", selecting(kMultiplyAdd<u16, u16>)},
    {"mad_i16", selecting(kMultiplyAdd<i16, i16>)},
    {"mad_u32_u16", selecting(kMultiplyAdd<u16, u32>)},
    {"mad_i32_i16", selecting(kMultiplyAdd<i16, i32>)},
    {"mad_u64_u32",
     {.lanes = multiply_add_wide<u32>,
      .sources = {Type::kB32, Type::kB32, Type::kB64},
      .result = Type::kB64,
      .makes_mask = true}},
    {"mad_i64_i32",
     {.lanes = multiply_add_wide<i32>,
      .sources = {Type::kB32, Type::kB32, Type::kI64},
      .result = Type::kI64,
      .makes_mask = true}},

    {"min_u32", kMin<u32>},
    {"min_i32", kMin<i32>},
    {"min_u16", kMin<u16>},
    {"min_i16", kMin<i16>},
    {"max_u32", kMax<u32>},
    {"max_i32", kMax<i32>},
    {"max_u16", kMax<u16>},
    {"max_i16", kMax<i16>},
    {"min3_u32", kMin3<u32>},
    {"min3_i32", kMin3<i32>},
    {"min3_u16", selecting(kMin3<u16>)},
    {"min3_i16", selecting(kMin3<i16>)},
    {"max3_u32", kMax3<u32>},
    {"max3_i32", kMax3<i32>},
    {"max3_u16", selecting(kMax3<u16>)},
    {"max3_i16", selecting(kMax3<i16>)},
    {"med3_u32", kMedian<u32>},
    {"med3_i32", kMedian<i32>},
    {"med3_u16", selecting(kMedian<u16>)},
    {"med3_i16", selecting(kMedian<i16>)},

    {"not_b32", valu([](u32 a) { return ~a; })},
    {"and_b32", valu([](u32 a, u32 b) { return a & b; })},
    {"or_b32", valu([](u32 a, u32 b) { return a | b; })},
    {"xor_b32", valu([](u32 a, u32 b) { return a ^ b; })},
    {"xnor_b32", valu([](u32 a, u32 b) { return ~(a ^ b); })},
    {"or3_b32", valu([](u32 a, u32 b, u32 c) { return a | b | c; })},
    {"and_or_b32", valu([](u32 a, u32 b, u32 c) { return (a & b) | c; })},
    {"lshl_or_b32", valu([](u32 a, u32 b, u32 c) { return shifted_left(a, b) | c; })},
    {"lshlrev_b32", kLeftBy<u32>},
    {"lshlrev_b16", kLeftBy<u16>},
    {"lshlrev_b64", valu([](u32 a, Unsigned64 b) { return words_left(a, b); })},
    {"lshrrev_b32", kRightBy<u32>},
    {"lshrrev_b16", kRightBy<u16>},
    {"lshrrev_b64", valu([](u32 a, Unsigned64 b) { return words_right<u32>(a, b.low, b.high); })},
    {"ashrrev_i32", kRightBy<i32>},
    {"ashrrev_i16", kRightBy<i16>},
    {"ashrrev_i64",
     valu([](u32 a, Signed64 b) { return words_right(a, b.low, static_cast<i32>(b.high)); })},
    {"bfe_u32", valu([](u32 a, u32 b, u32 c) { return extracted(a, b, c % 32); })},
    {"bfe_i32", valu([](i32 a, u32 b, u32 c) { return extracted(a, b, c % 32); })},
    {"bfi_b32", valu([](u32 a, u32 b, u32 c) { return (a & b) | (~a & c); })},
    {"bfm_b32", valu([](u32 a, u32 b) { return field_mask<u32>(a, b); })},
    {"bfrev_b32", valu([](u32 a) { return reversed_bits(a); })},
    {"alignbit_b32", valu([](u32 a, u32 b, u32 c) { return aligned_bits(a, b, c); })},
    {"alignbyte_b32", valu([](u32 a, u32 b, u32 c) { return aligned_bits(a, b, c * 8); })},
    {"perm_b32", valu([](u32 a, u32 b, u32 c) {
       return permuted_byte(a, b, field(c, 0, 8)) | permuted_byte(a, b, field(c, 8, 8)) << 8 |
              permuted_byte(a, b, field(c, 16, 8)) << 16 | permuted_byte(a, b, c >> 24) << 24;
     })},
    {"bcnt_u32_b32", valu([](u32 a, u32 b) { return count_ones(a) + b; })},
    {"ffbh_u32", valu([](u32 a) { return highest_one(a); })},
    {"ffbh_i32", valu([](i32 a) { return highest_unlike_sign(a); })},
    {"ffbl_b32", valu([](u32 a) { return lowest_one(a); })},

    {"dot2_i32_i16", kDot<16, i32>},
    {"dot2_u32_u16", kDot<16, u32>},
    {"dot4_i32_i8", kDot<8, i32>},
    {"dot4_u32_u8", kDot<8, u32>},
    {"dot8_i32_i4", kDot<4, i32>},
    {"dot8_u32_u4", kDot<4, u32>},
    {"dot2c_i32_i16", accumulating(kDot<16, i32>)},
    {"dot4c_i32_i8", accumulating(kDot<8, i32>)},
    {"dot8c_i32_i4", accumulating(kDot<4, i32>)},

    {"sad_u32", kDistances<distance>},
    {"sad_u16", kDistances<sum_of_distances<16>>},
    {"sad_u8", kDistances<sum_of_distances<8>>},
    {"sad_hi_u8", kDistances<sum_of_distances<8>, 16>},
    {"msad_u8", kDistances<masked_distances>},
    {"qsad_pk_u16_u8", kSlidingDistances<sum_of_distances<8>>},
    {"mqsad_pk_u16_u8", kSlidingDistances<masked_distances>},
    // The mean of each byte, rounded up where the byte of `c` is odd.
    {"lerp_u8", valu([](u32 a, u32 b, u32 c) {
       return (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f) + ((a ^ b) & c & 0x01010101);
     })},
};

}  // namespace

VectorTable integer_operations() { return kIntegerOperations; }

}  // namespace rocproxy::sim::compute
