// The GPU's transcendental instructions, as series in double precision. Unlike libm's functions,
// they vectorise and give the same bits on every host.
#pragma once

#include <numbers>

#include "compute/numbers/floats.h"

namespace rocproxy::sim::compute {

// The sum of x^k / (first + step * k)!, for k below kTerms.
template <int kFirst, int kStep, int kTerms>
[[gnu::always_inline]] inline double factorial_series(double x) {
  constexpr double kCoefficient = [] {
    double factorial = 1;
    for (int k = 2; k <= kFirst; ++k) factorial *= k;
    return 1 / factorial;
  }();
  if constexpr (kTerms == 1) {
    return kCoefficient;
  } else {
    return kCoefficient + x * factorial_series<kFirst + kStep, kStep, kTerms - 1>(x);
  }
}

// For numbers below 2^51.
inline double nearest_whole(double x) { return (x + 0x1.8p52) - 0x1.8p52; }

inline float exponential_of_two(float x) {
  const double power = bounded(std::isnan(x) ? 0 : x, -200.0F, 200.0F);
  const double whole = nearest_whole(power);
  const double part = factorial_series<0, 1, 10>((power - whole) * std::numbers::ln2);
  const auto result = static_cast<float>(part * power_of_two<double>(static_cast<i32>(whole)));
  return std::isnan(x) ? quieted(x) : flushed(result);
}

inline float logarithm_of_two(float x) {
  // Splits x into a power of two and a mantissa between the square roots of 1/2 and 2.
  const i32 exponent = static_cast<i32>(bits_of(x) - bits_of(0.70710678F)) >> 23;
  const double mantissa = as_float(bits_of(x) - (static_cast<u32>(exponent) << 23));
  const double s = (mantissa - 1) / (mantissa + 1);
  const double z = s * s;
  const double atanh =
      s * (1 + z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * (1. / 11 + z / 13))))));
  float result = static_cast<float>(exponent + atanh * (2 * std::numbers::log2e));
  result = x < 0 ? -std::numeric_limits<float>::quiet_NaN() : result;
  result = is_tiny(x) ? -kInfinity<float> : result;
  return x < kInfinity<float> ? result : x + x;
}

// The angle is in whole turns, and `ahead` is 1/4 for the cosine.
inline float sine_of_turns(float turns, double ahead) {
  // A large float is a whole number of turns. Infinity has no sine.
  const double near = std::abs(turns) < 0x1p24F ? turns : turns - turns;
  const double part = (near + ahead) - nearest_whole(near + ahead);
  const double folded = std::abs(part) > 0.25 ? std::copysign(0.5, part) - part : part;
  const double angle = folded * (2 * std::numbers::pi);
  const auto sine = static_cast<float>(angle * factorial_series<1, 2, 8>(-angle * angle));
  return ((turns == 0) & (ahead == 0)) ? turns : sine;
}

// v_trig_preop_f64: 53 bits of 2/pi, with which a library reduces a large angle.
inline double piece_of_two_over_pi(double angle, u32 piece) {
  static constexpr std::array<u64, 19> kBits{
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
      0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
      0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};
  const i32 exponent = exponent_of(angle);
  const size_t shift = (piece & 31) * 53 + greater(exponent - 1077, 0);
  const auto word = [](size_t index) { return index < kBits.size() ? kBits[index] : 0; };
  const u64 bits = word(shift / 64) << shift % 64 | word(shift / 64 + 1) >> 1 >> (63 - shift % 64);
  const i32 scale = -53 - static_cast<i32>(shift) + (exponent >= 1968 ? 128 : 0);
  return times_power_of_two(static_cast<double>(bits >> 11), scale);
}

}  // namespace rocproxy::sim::compute
