// Bit operations that scalar and vector instructions share. A search that finds no bit gives -1.
#pragma once

#include <limits>
#include <type_traits>

#include "compute/numbers/floats.h"

namespace rocproxy::sim::compute {

template <class T>
constexpr u32 kBitsIn = 8 * sizeof(T);

// Shifts use only the low bits of their distance.
template <class T>
constexpr T shifted_left(T value, u32 distance) {
  return static_cast<T>(value << distance % kBitsIn<T>);
}
template <class T>
constexpr T shifted_right(T value, u32 distance) {
  return static_cast<T>(value >> distance % kBitsIn<T>);
}

template <class T>
constexpr T field_mask(u32 width, u32 offset) {
  return shifted_left<T>(shifted_left<T>(1, width) - 1, offset);
}

// Extends the field's sign if T is signed.
template <class T>
constexpr T extracted(T value, u32 offset, u32 width) {
  const u32 unused = kBitsIn<T> - lesser(width, kBitsIn<T>);
  const auto raised = shifted_left<std::make_unsigned_t<T>>(shifted_right(value, offset), unused);
  return width == 0 ? 0 : shifted_right(static_cast<T>(raised), unused);
}

constexpr u32 reversed_bits(u32 x) {
  x = (x >> 1 & 0x55555555) | (x & 0x55555555) << 1;
  x = (x >> 2 & 0x33333333) | (x & 0x33333333) << 2;
  x = (x >> 4 & 0x0f0f0f0f) | (x & 0x0f0f0f0f) << 4;
  x = (x >> 8 & 0x00ff00ff) | (x & 0x00ff00ff) << 8;
  return x >> 16 | x << 16;
}

// std::popcount does not vectorise.
constexpr u32 count_ones(u32 x) {
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  x = (x + (x >> 4)) & 0x0f0f0f0f;
  x += x >> 8;
  return (x + (x >> 16)) & 63;
}

template <class T>
constexpr i32 lowest_one(T x) {
  return x == 0 ? -1 : std::countr_zero(x);
}

// These two count from the top.
template <class T>
constexpr i32 highest_one(T x) {
  return x == 0 ? -1 : std::countl_zero(x);
}
template <class T>
constexpr i32 highest_unlike_sign(T x) {
  return highest_one(static_cast<std::make_unsigned_t<T>>(x < 0 ? ~x : x));
}

template <class T, class Wide>
constexpr T saturated(Wide x) {
  return static_cast<T>(
      bounded<Wide>(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

constexpr u32 high_product(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }
constexpr i32 high_product(i32 a, i32 b) { return static_cast<i32>(i64{a} * b >> 32); }

}  // namespace rocproxy::sim::compute
