// The GPU's rules for floats and doubles, where they differ from C's or C's would not vectorise.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "compute/numbers/lanes.h"

namespace rocproxy::sim::compute {

template <class T>
struct Layout {
  using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
  static constexpr int kMantissa = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  static constexpr Bits kExponent = (kSign - 1) >> kMantissa << kMantissa;
  static constexpr Bits kQuiet = Bits{1} << (kMantissa - 1);
};

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

// As stored, with its bias.
template <class T>
i32 exponent_of(T x) {
  return static_cast<i32>((bits_of(x) & Layout<T>::kExponent) >> Layout<T>::kMantissa);
}

// For an exponent in the normal range.
template <class T>
T power_of_two(i32 exponent) {
  return std::bit_cast<T>(static_cast<typename Layout<T>::Bits>(exponent + Layout<T>::kBias)
                          << Layout<T>::kMantissa);
}

template <class T>
bool is_tiny(T x) {
  return std::abs(x) < std::numeric_limits<T>::min();
}

template <class T>
T flushed(T x) {
  return is_tiny(x) ? std::bit_cast<T>(bits_of(x) & Layout<T>::kSign) : x;
}

template <class T>
T quieted(T nan) {
  return std::bit_cast<T>(bits_of(nan) | Layout<T>::kQuiet);
}

// Unlike std::min and std::clamp, these pass values, which keeps loops free of branches.
template <class T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T greater(T a, T b) {
  return b > a ? b : a;
}
template <class T>
constexpr T bounded(T x, T low, T high) {
  return lesser(greater(x, low), high);
}

// Completes a minimum or maximum: a quiet NaN loses to a number, and a signalling one wins.
template <class T>
T with_nans(T a, T b, T chosen) {
  const bool a_signals = std::isnan(a) & ((bits_of(a) & Layout<T>::kQuiet) == 0);
  const bool b_signals = std::isnan(b) & ((bits_of(b) & Layout<T>::kQuiet) == 0);
  chosen = std::isnan(b) ? a : chosen;
  chosen = std::isnan(a) ? b : chosen;
  chosen = b_signals ? quieted(b) : chosen;
  return a_signals ? quieted(a) : chosen;
}

// -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  return with_nans(a, b, a == b ? std::bit_cast<T>(bits_of(a) | bits_of(b)) : lesser(a, b));
}
template <class T>
T maximum(T a, T b) {
  return with_nans(a, b, a == b ? std::bit_cast<T>(bits_of(a) & bits_of(b)) : greater(a, b));
}

inline float median(float a, float b, float c) {
  const float low = minimum(a, b);
  const bool has_nan = std::isnan(a) | std::isnan(b) | std::isnan(c);
  return has_nan ? minimum(low, c) : maximum(low, minimum(maximum(a, b), c));
}

template <class T>
T fraction(T x) {
  constexpr T kAlmostOne = 1 - std::numeric_limits<T>::epsilon() / 2;
  return lesser(x - std::floor(x), kAlmostOne);
}

inline float times_power_of_two(float x, i32 exponent) {
  return static_cast<float>(x * power_of_two<double>(bounded(exponent, -400, 400)));
}

// In three steps, of which only the last can round a result that is not zero.
inline double times_power_of_two(double x, i32 exponent) {
  const i32 wanted = bounded(exponent, -2200, 2200);
  const i32 last = bounded(wanted, -1022, 1023);
  const i32 first = (wanted - last) / 2;
  return x * power_of_two<double>(first) * power_of_two<double>(wanted - last - first) *
         power_of_two<double>(last);
}

// The two parts of frexp. Zero, infinity and NaN are their own mantissa, with exponent 0.
template <class T>
T mantissa_part(T x) {
  const T normal = is_tiny(x) ? x * T{0x1p64} : x;
  const T part = std::bit_cast<T>((bits_of(normal) & ~Layout<T>::kExponent) | bits_of(T{0.5}));
  return ((x != 0) & (std::abs(x) < kInfinity<T>)) ? part : x;
}
template <class T>
i32 exponent_part(T x) {
  const i32 stored = is_tiny(x) ? exponent_of(x * T{0x1p64}) - 64 : exponent_of(x);
  return ((x != 0) & (std::abs(x) < kInfinity<T>)) ? stored - Layout<T>::kBias + 1 : 0;
}

// Conversions to integers truncate and saturate, and take a NaN for zero.
template <class T>
i32 to_signed(T x) {
  const bool too_large = x >= T{0x1p31};
  const T safe = (std::isnan(x) | too_large) ? 0 : greater(x, T{-0x1p31});
  return too_large ? INT32_MAX : static_cast<i32>(safe);
}
template <class T>
u32 to_unsigned(T x) {
  const bool upper = x >= T{0x1p31};
  const i32 rest = greater(to_signed(upper ? x - T{0x1p31} : x), 0);
  return static_cast<u32>(rest) | (upper ? 0x80000000U : 0);
}

// v_cmp_class, for a number with its sign removed. The bits of `classes` run from the NaNs
// through -infinity to +infinity.
template <class Bits>
bool is_in_classes(Bits size, bool negative, Bits infinity, Bits least_normal, u32 classes) {
  const u32 rank =
      (size != 0 ? 1 : 0) + (size >= least_normal ? 1 : 0) + (size >= infinity ? 1 : 0);
  const u32 nan = size >= infinity + least_normal / 2 ? 1 : 0;
  const u32 number = negative ? 5 - rank : 6 + rank;
  return (classes >> (size > infinity ? nan : number) & 1) != 0;
}

}  // namespace rocproxy::sim::compute
