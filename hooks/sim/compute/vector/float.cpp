// Vector instructions on halves, floats and doubles.

#include <cmath>

#include "compute/numbers/division.h"
#include "compute/numbers/integers.h"
#include "compute/numbers/transcendental.h"
#include "compute/vector/operation.h"

namespace rocproxy::sim::compute {
namespace {

// Without SSE4.1, the host's rounding leaves a signalling NaN as it is.
template <class T>
T whole_or_nan(T source, T rounded) {
  return std::isnan(source) ? quieted(source) : rounded;
}

template <class T>
constexpr auto kSum = valu([](T a, T b) { return a + b; });
template <class T>
constexpr auto kProduct = valu([](T a, T b) { return a * b; });
template <class T>
constexpr auto kFused = valu([](T a, T b, T c) { return std::fma(a, b, c); });
template <class T>
constexpr auto kMinimum = valu([](T a, T b) { return minimum(a, b); });
template <class T>
constexpr auto kMaximum = valu([](T a, T b) { return maximum(a, b); });
template <class T>
constexpr auto kTruncate = valu([](T a) { return whole_or_nan(a, std::trunc(a)); });
template <class T>
constexpr auto kCeiling = valu([](T a) { return whole_or_nan(a, std::ceil(a)); });
template <class T>
constexpr auto kFloor = valu([](T a) { return whole_or_nan(a, std::floor(a)); });
template <class T>
constexpr auto kFraction = valu([](T a) { return fraction(a); });
template <class T>
constexpr auto kMantissa = valu([](T a) { return mantissa_part(a); });
template <class T>
constexpr auto kExponent = valu([](T a) { return exponent_part(a); });
template <class T, class Power = i32>
constexpr auto kScale = valu([](T a, Power b) { return times_power_of_two(a, b); });

// To the nearest even number, whatever the rounding mode.
template <class T>
constexpr auto kNearest = valu([](T a) {
  const T size = std::abs(a);
  const T below = std::floor(size);
  const bool is_odd = std::floor(below / 2) * 2 != below;
  const bool goes_up = (size - below > T{0.5}) | ((size - below == T{0.5}) & is_odd);
  return whole_or_nan(a, std::copysign(goes_up ? below + 1 : below, a));
});

template <class T>
constexpr auto kDivisionStart = valu([](T a, T b, T c) {
  const Scaled<T> scaled = scale_for_division(a, b, c);
  return Flagged<T>{scaled.value, scaled.quotient_is_scaled};
});
template <class T>
constexpr auto kDivisionEnd =
    valu([](T a, T b, T c, Carry scaled) { return finish_division(a, b, c, scaled.all != 0); });
template <class T>
constexpr auto kDivisionFix = valu([](T a, T b, T c) { return fix_quotient(a, b, c); });

// In the legacy forms, zero times anything is zero.
inline float legacy_product(float a, float b) { return ((a == 0) | (b == 0)) ? 0 : a * b; }

// The instructions that are not fused take subnormals for zero in every mode.
constexpr auto kUnfused = valu([](float a, float b, float c) {
  return flushed(flushed(flushed(a) * flushed(b)) + flushed(c));
});
constexpr auto kUnfusedHalf = halved(valu([](float a, float b, float c) {
  const auto flush = [](float x) { return from_half_flushed(to_half(x)); };
  return flush(flush(flush(a) * flush(b)) + flush(c));
}));
constexpr auto kFusedHalf =
    halved(valu([](float a, float b, float c) { return fuse_for_half(a, b, c); }));

constexpr auto kDifference = valu([](float a, float b) { return a - b; });
constexpr auto kMinimum3 =
    valu([](float a, float b, float c) { return minimum(minimum(a, b), c); });
constexpr auto kMaximum3 =
    valu([](float a, float b, float c) { return maximum(maximum(a, b), c); });
constexpr auto kMiddle = valu([](float a, float b, float c) { return median(a, b, c); });

// The usual conversion makes a signalling NaN quiet, and a minimum or maximum must tell them apart.
using ExactHalf = Raw<Type::kF16Bits>;
inline float widened(ExactHalf half) {
  const u32 bits = bits_of(from_half(half.bits));
  const bool signals = (half.bits & 0x7e00) == 0x7c00;  // or is infinite
  return as_float(signals ? bits & ~Layout<float>::kQuiet : bits);
}
template <float (*kChoose)(float, float)>
constexpr auto kOfTwoHalves =
    halved(valu([](ExactHalf a, ExactHalf b) { return kChoose(widened(a), widened(b)); }));
template <float (*kChoose)(float, float)>
constexpr auto kOfThreeHalves = selecting(halved(valu([](ExactHalf a, ExactHalf b, ExactHalf c) {
  return kChoose(kChoose(widened(a), widened(b)), widened(c));
})));
constexpr auto kMiddleHalf = selecting(halved(valu([](ExactHalf a, ExactHalf b, ExactHalf c) {
  return median(widened(a), widened(b), widened(c));
})));

// These take subnormals for zero in every mode.
constexpr auto kReciprocal = valu([](float a) { return flushed(1 / flushed(a)); });
constexpr auto kRoot = valu([](float a) { return std::sqrt(flushed(a)); });
constexpr auto kInverseRoot =
    valu([](float a) { return static_cast<float>(1 / std::sqrt(double{flushed(a)})); });
constexpr auto kExponential = valu([](float a) { return exponential_of_two(a); });
constexpr auto kLogarithm = valu([](float a) { return logarithm_of_two(a); });
constexpr auto kSine = valu([](float a) { return sine_of_turns(a, 0); });
constexpr auto kCosine = valu([](float a) { return sine_of_turns(a, 0.25); });

using HalfPair = Raw<Type::kF16Pair>;
constexpr auto kHalfDot = valu([](HalfPair a, HalfPair b, float c) {
  const double low = from_half_flushed(a.bits) * from_half_flushed(b.bits);
  const double high = from_half_flushed(a.bits >> 16) * from_half_flushed(b.bits >> 16);
  return flushed(static_cast<float>(low + high + flushed(c)));
});

// The cube-map instructions choose by the longest axis of a direction, and by its sign.
inline float by_face(float x, float y, float z, std::array<float, 6> faces) {
  const bool is_z = std::abs(z) >= std::abs(x) && std::abs(z) >= std::abs(y);
  const bool is_y = std::abs(y) >= std::abs(x);
  return faces[is_z ? 4 + (z < 0) : (is_y ? 2 + (y < 0) : (x < 0))];
}

constexpr Named<VectorOperation> kFloatOperations[]{
    {"add_f32", kSum<float>},
    {"add_f64", kSum<double>},
    {"add_f16", halved(kSum<float>)},
    {"sub_f32", kDifference},
    {"sub_f16", halved(kDifference)},
    {"subrev_f32", reversed(kDifference)},
    {"subrev_f16", reversed(halved(kDifference))},
    {"mul_f32", kProduct<float>},
    {"mul_f64", kProduct<double>},
    {"mul_f16", halved(kProduct<float>)},
    {"mul_legacy_f32", valu([](float a, float b) { return legacy_product(a, b); })},

    {"fma_f32", kFused<float>},
    {"fma_f64", kFused<double>},
    {"fma_f16", selecting(kFusedHalf)},
    {"fma_legacy_f16", kFusedHalf},
    {"fmac_f32", accumulating(kFused<float>)},
    {"fmac_f64", accumulating(kFused<double>)},
    {"fmac_f16", accumulating(kFusedHalf)},
    {"mad_f32", kUnfused},
    {"madak_f32", kUnfused},
    {"madmk_f32", kUnfused},
    {"mac_f32", accumulating(kUnfused)},
    {"mad_f16", selecting(kUnfusedHalf)},
    {"mad_legacy_f16", kUnfusedHalf},
    {"madak_f16", kUnfusedHalf},
    {"madmk_f16", kUnfusedHalf},
    {"mac_f16", accumulating(kUnfusedHalf)},
    {"mad_legacy_f32", valu([](float a, float b, float c) {
       return flushed(flushed(legacy_product(flushed(a), flushed(b))) + flushed(c));
     })},
    {"dot2_f32_f16", kHalfDot},
    {"dot2c_f32_f16", accumulating(kHalfDot)},

    {"min_f32", kMinimum<float>},
    {"min_f64", kMinimum<double>},
    {"min_f16", kOfTwoHalves<minimum<float>>},
    {"max_f32", kMaximum<float>},
    {"max_f64", kMaximum<double>},
    {"max_f16", kOfTwoHalves<maximum<float>>},
    {"min3_f32", kMinimum3},
    {"min3_f16", kOfThreeHalves<minimum<float>>},
    {"max3_f32", kMaximum3},
    {"max3_f16", kOfThreeHalves<maximum<float>>},
    {"med3_f32", kMiddle},
    {"med3_f16", kMiddleHalf},

    {"trunc_f32", kTruncate<float>},
    {"trunc_f64", kTruncate<double>},
    {"trunc_f16", halved(kTruncate<float>)},
    {"ceil_f32", kCeiling<float>},
    {"ceil_f64", kCeiling<double>},
    {"ceil_f16", halved(kCeiling<float>)},
    {"floor_f32", kFloor<float>},
    {"floor_f64", kFloor<double>},
    {"floor_f16", halved(kFloor<float>)},
    {"rndne_f32", kNearest<float>},
    {"rndne_f64", kNearest<double>},
    {"rndne_f16", halved(kNearest<float>)},
    {"fract_f32", kFraction<float>},
    {"fract_f64", kFraction<double>},
    {"fract_f16", halved(valu([](float a) { return lesser(fraction(a), 1 - 0x1p-11F); }))},
    {"frexp_mant_f32", kMantissa<float>},
    {"frexp_mant_f64", kMantissa<double>},
    {"frexp_mant_f16", halved(kMantissa<float>)},
    {"frexp_exp_i32_f32", kExponent<float>},
    {"frexp_exp_i32_f64", kExponent<double>},
    {"frexp_exp_i16_f16", halved(valu([](float a) { return static_cast<i16>(exponent_part(a)); }))},
    {"ldexp_f32", kScale<float>},
    {"ldexp_f64", kScale<double>},
    {"ldexp_f16", halved(kScale<float, i16>)},

    {"rcp_f32", kReciprocal},
    {"rcp_iflag_f32", kReciprocal},
    {"rcp_f16", halved(kReciprocal)},
    {"rcp_f64", valu([](double a) { return 1 / a; })},
    {"sqrt_f32", kRoot},
    {"sqrt_f16", halved(kRoot)},
    {"sqrt_f64", valu([](double a) { return std::sqrt(a); })},
    {"rsq_f32", kInverseRoot},
    {"rsq_f16", halved(kInverseRoot)},
    {"rsq_f64", valu([](double a) { return 1 / std::sqrt(a); })},
    {"exp_f32", kExponential},
    {"exp_legacy_f32", kExponential},
    {"exp_f16", halved(kExponential)},
    {"log_f32", kLogarithm},
    {"log_legacy_f32", kLogarithm},
    {"log_f16", halved(kLogarithm)},
    {"sin_f32", kSine},
    {"sin_f16", halved(kSine)},
    {"cos_f32", kCosine},
    {"cos_f16", halved(kCosine)},
    {"trig_preop_f64", valu([](double a, u32 b) { return piece_of_two_over_pi(a, b); })},

    {"div_scale_f32", kDivisionStart<float>},
    {"div_scale_f64", kDivisionStart<double>},
    {"div_fmas_f32", kDivisionEnd<float>},
    {"div_fmas_f64", kDivisionEnd<double>},
    {"div_fixup_f32", kDivisionFix<float>},
    {"div_fixup_f64", kDivisionFix<double>},
    {"div_fixup_f16", selecting(halved(kDivisionFix<float>))},
    {"div_fixup_legacy_f16", halved(kDivisionFix<float>)},

    {"cubeid_f32", valu([](float x, float y, float z) {
       return by_face(x, y, z, {0, 1, 2, 3, 4, 5});
     })},
    {"cubesc_f32", valu([](float x, float y, float z) {
       return by_face(x, y, z, {-z, z, x, x, x, -x});
     })},
    {"cubetc_f32", valu([](float x, float y, float z) {
       return by_face(x, y, z, {-y, -y, z, -z, -y, -y});
     })},
    {"cubema_f32", valu([](float x, float y, float z) {
       return 2 * by_face(x, y, z, {x, x, y, y, z, z});
     })},
};

}  // namespace

VectorTable float_operations() { return kFloatOperations; }

}  // namespace rocproxy::sim::compute
