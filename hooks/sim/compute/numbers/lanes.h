// A vector register is a row of 64 words, one for each lane. A wider value takes consecutive rows.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace rocproxy::sim::compute {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;

constexpr size_t kLanes = 64;

// One bit for each lane, as in EXEC and VCC.
using Mask = u64;
constexpr Mask kAllLanes = ~Mask{0};

// Room for rows, left uninitialised.
template <size_t kRows>
struct alignas(64) Rows {
  std::array<u32, kRows * kLanes> words;

  [[nodiscard]] u32* row(size_t index = 0) { return words.data() + index * kLanes; }
  [[nodiscard]] const u32* row(size_t index = 0) const { return words.data() + index * kLanes; }
  [[nodiscard]] std::byte* bytes() { return reinterpret_cast<std::byte*>(words.data()); }
};

// Calls `body` for every lane, as one vector loop. No lane may depend on another's result.
template <class Body>
[[gnu::always_inline]] inline void for_all_lanes(Body body) {
#pragma omp simd
  for (size_t lane = 0; lane < kLanes; ++lane) body(lane);
}

// Calls `body` for the lanes of a mask, in order.
template <class Body>
[[gnu::always_inline]] inline void for_each_lane(Mask lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) body(static_cast<size_t>(std::countr_zero(lanes)));
}

// The lowest lane of a mask, or lane 0 if it has none.
constexpr size_t first_lane(Mask lanes) { return std::countr_zero(lanes) % kLanes; }
constexpr Mask only_lane(size_t lane) { return Mask{1} << lane; }
constexpr bool has_lane(Mask lanes, size_t lane) { return (lanes >> lane & 1) != 0; }

constexpr u64 join(u32 low, u32 high) { return low | u64{high} << 32; }

// `width` bits, fewer than 32, from bit `low` on.
constexpr u32 field(u32 word, unsigned low, unsigned width) {
  return word >> low & ((1U << width) - 1);
}
constexpr i32 signed_field(u32 word, unsigned low, unsigned width) {
  return static_cast<i32>(word << (32 - low - width)) >> (32 - width);
}
constexpr bool flag(u32 word, unsigned bit) { return (word >> bit & 1) != 0; }

constexpr u32 bits_of(float value) { return std::bit_cast<u32>(value); }
constexpr u64 bits_of(double value) { return std::bit_cast<u64>(value); }
constexpr float as_float(u32 bits) { return std::bit_cast<float>(bits); }
constexpr double as_double(u64 bits) { return std::bit_cast<double>(bits); }

}  // namespace rocproxy::sim::compute
