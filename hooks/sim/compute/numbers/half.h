// Half-precision numbers, which are computed as floats. These are written without branches, so
// that loops over lanes vectorise.
#pragma once

#include <cmath>

#include "compute/numbers/lanes.h"

namespace rocproxy::sim::compute {

// Ignores the upper 16 bits.
inline float from_half(u32 half) {
  const u32 size = half & 0x7fff;
  const u32 subnormal = bits_of(static_cast<float>(static_cast<i32>(size)) * 0x1p-24F);
  const u32 normal = (size << 13) + (112U << 23);
  const u32 special = size << 13 | (size > 0x7c00 ? 0x7fc00000U : 0x7f800000U);
  const u32 finite = size < 0x400 ? subnormal : normal;
  return as_float((size >= 0x7c00 ? special : finite) | (half & 0x8000) << 16);
}

// The matrix and dot instructions of gfx90a take a subnormal half for zero.
inline float from_half_flushed(u32 half) {
  return from_half((half & 0x7c00) == 0 ? half & 0x8000 : half);
}

inline u32 to_half_toward_zero(float value) {
  const u32 size = bits_of(value) & 0x7fffffff;
  const u32 finite = size < bits_of(65504.0F) ? size : bits_of(65504.0F);
  const u32 small = finite < bits_of(0x1p-14F) ? finite : 0;
  const auto subnormal = static_cast<u32>(static_cast<i32>(as_float(small) * 0x1p24F));
  const u32 number = finite < bits_of(0x1p-14F) ? subnormal : (finite >> 13) - (112U << 10);
  const u32 special = size > 0x7f800000 ? 0x7e00 | field(size, 13, 10) : 0x7c00;
  return (size >= 0x7f800000 ? special : number) | (bits_of(value) >> 16 & 0x8000);
}

// Rounds in the host's current mode.
inline u32 to_half(float value) {
  const u32 sign = bits_of(value) & 0x80000000;
  u32 exponent = bits_of(value) & 0x7f800000;
  exponent = exponent < bits_of(0x1p-14F) ? bits_of(0x1p-14F) : exponent;
  exponent = exponent > bits_of(0x1p16F) ? bits_of(0x1p16F) : exponent;
  // Adding this pushes out the bits that a half lacks. The scaling overflows where a half does.
  const float pusher = as_float(sign | (exponent + (13U << 23)));
  const float rounded = ((value + pusher) - pusher) * 0x1p112F * 0x1p-112F;
  return to_half_toward_zero(std::copysign(rounded, value));
}

// a * b + c for halves, rounded to odd, so that the later rounding to a half is the only one.
inline float fuse_for_half(float a, float b, float c) {
  const double product = static_cast<double>(a) * b;
  const double sum = product + c;
  const double virtual_c = sum - product;
  const auto nearest = static_cast<float>(sum);
  const double error = (sum - nearest) + ((product - (sum - virtual_c)) + (c - virtual_c));
  const u32 bits = bits_of(nearest);
  const bool inexact = std::abs(error) > 0;  // false for a NaN
  const u32 truncated = (error < 0) == (nearest < 0) ? bits : bits - 1;
  return as_float(inexact && nearest != 0 ? truncated | 1 : bits);
}

}  // namespace rocproxy::sim::compute
