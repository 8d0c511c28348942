// The three instructions with which compiled code turns a reciprocal into an exact quotient.
#pragma once

#include "compute/numbers/floats.h"

namespace rocproxy::sim::compute {

template <class T>
constexpr T kDivisionScale = sizeof(T) == 4 ? T{0x1p64} : static_cast<T>(0x1p127) * 2;

template <class T>
struct Scaled {
  T value;
  bool quotient_is_scaled;
};

// v_div_scale: scales `value`, which is one of the other two, so that no later step is subnormal.
// The rules are listed from the weakest to the strongest.
template <class T>
Scaled<T> scale_for_division(T value, T denominator, T numerator) {
  constexpr i32 kWidestGap = sizeof(T) == 4 ? 96 : 768;
  constexpr T kUp = kDivisionScale<T>;
  constexpr T kDown = 1 / kUp;
  constexpr T kLeast = std::numeric_limits<T>::min();
  const bool is_denominator = value == denominator;
  const bool huge_quotient = exponent_of(numerator) - exponent_of(denominator) >= kWidestGap;
  const bool tiny_reciprocal = std::abs(denominator) > 1 / kLeast;
  const bool tiny_quotient =
      (std::abs(numerator) * (1 / kLeast) < std::abs(denominator)) & !is_tiny(denominator);
  const bool has_zero = (numerator == 0) | (denominator == 0);

  T factor = exponent_of(numerator) <= Layout<T>::kMantissa + (sizeof(T) == 4 ? 0 : 1) ? kUp : 1;
  factor = tiny_quotient ? (value == numerator ? kUp : 1) : factor;
  factor = tiny_reciprocal ? ((tiny_quotient & (value != denominator)) ? 1 : kDown) : factor;
  factor = is_tiny(denominator) ? kUp : factor;
  factor = huge_quotient ? (is_denominator ? kUp : 1) : factor;
  return {has_zero ? std::numeric_limits<T>::quiet_NaN() : value * factor,
          !has_zero && (huge_quotient | tiny_quotient)};
}

// v_div_fmas: the last multiply-add, which also undoes the scaling, and rounds once.
template <class T>
T finish_division(T a, T b, T c, bool is_scaled) {
  const T plain = std::fma(a, b, c);
  const T large = plain * kDivisionScale<T>;
  // Near the subnormals the sum is made again, on top of a number whose last bit is their step.
  constexpr T kEdge = std::numeric_limits<T>::min() * kDivisionScale<T>;
  const T edge = std::copysign(kEdge, c);
  const T coarse = (c + edge) - edge;
  const T rest = std::fma(a, b, c - coarse);
  const T subnormal = std::copysign(((coarse + edge) + rest) - edge, plain);
  const T small = (std::abs(plain) < kEdge ? subnormal : plain) * (1 / kDivisionScale<T>);
  return is_scaled ? (exponent_of(c) > Layout<T>::kBias ? large : small) : plain;
}

// v_div_fixup: gives the quotient its sign, and the special cases their results.
template <class T>
T fix_quotient(T quotient, T denominator, T numerator) {
  const T n = std::abs(numerator);
  const T d = std::abs(denominator);
  const bool underflows =
      exponent_of(n) - exponent_of(d) < -(Layout<T>::kBias + Layout<T>::kMantissa);
  T size = std::isnan(quotient) ? kInfinity<T> : std::abs(quotient);
  size = (underflows | (d == kInfinity<T>) | (n == 0)) ? 0 : size;
  size = ((d == 0) | (n == kInfinity<T>)) ? kInfinity<T> : size;
  const auto sign = (bits_of(numerator) ^ bits_of(denominator)) & Layout<T>::kSign;
  T result = std::bit_cast<T>(bits_of(size) | sign);
  const bool undefined = (n == d) & ((n == 0) | (n == kInfinity<T>));
  result = undefined ? -std::numeric_limits<T>::quiet_NaN() : result;
  result = std::isnan(denominator) ? quieted(denominator) : result;
  return std::isnan(numerator) ? quieted(numerator) : result;
}

}  // namespace rocproxy::sim::compute
