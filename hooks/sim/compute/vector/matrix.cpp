// MFMA: D = A B + C, for one or more blocks of square matrices that are spread over all lanes.
//
// A lane of A holds one row of one block, and a run of its columns; a lane of B likewise holds one
// column. A register of C and D holds whole rows side by side. EXEC has no effect.

#include <algorithm>
#include <cmath>

#include "compute/numbers/floats.h"
#include "compute/vector/operation.h"
#include "compute/vector/vector.h"
#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {
namespace {

enum class Element : u8 { kF32, kF64, kF16, kBf16, kI8 };

constexpr size_t kMostPerLane = 4;

struct MatrixShape {
  Handler run;
  u32 depth;  // the columns of A
  u32 blocks;
  Element element;
};

template <class T>
using Unpacked = std::array<std::array<T, kLanes>, kMostPerLane>;

template <class T>
void unpack(const u32* rows, Element element, size_t count, Unpacked<T>& items) {
  for (size_t item = 0; item < count; ++item) {
    T* to = items[item].data();
    const u32* pairs = rows + item / 2 * kLanes;
    const u32 half = item % 2 * 16;
    if constexpr (std::is_integral_v<T>) {
      for_all_lanes([=](size_t lane) { to[lane] = signed_field(rows[lane], item * 8, 8); });
    } else if (element == Element::kF16) {
      for_all_lanes([=](size_t lane) { to[lane] = from_half_flushed(pairs[lane] >> half); });
    } else if (element == Element::kBf16) {
      for_all_lanes([=](size_t lane) { to[lane] = flushed(as_float(pairs[lane] >> half << 16)); });
    } else {
      for_all_lanes([=](size_t lane) { to[lane] = Lane<T>::get(rows, lane); });
    }
  }
}

// blgp: lanes of B come from one half or quarter of the wave, or from 16 lanes on.
template <class T>
void rearrange(u32 pattern, size_t count, Unpacked<T>& items) {
  for (size_t item = 0; item < count; ++item) {
    const auto old = items[item];
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const size_t from_half = lane % 32 + size_t{32} * (pattern - 1);
      const size_t from_quarter = lane % 16 + size_t{16} * (pattern - 4);
      items[item][lane] =
          old[pattern < 3 ? from_half : (pattern == 3 ? (lane + 16) % kLanes : from_quarter)];
    }
  }
}

template <class T>
T multiply_add(T a, T b, T c) {
  if constexpr (std::is_integral_v<T>) {
    return a * b + c;
  } else {
    return std::fma(a, b, c);
  }
}

struct MatrixRow {
  size_t block;
  size_t row;
};

// What the run of kSize lanes with the number `run` holds, in item `item` of the result.
template <class T, size_t kSize>
constexpr MatrixRow result_row(size_t item, size_t run) {
  constexpr size_t kRuns = kLanes / kSize;
  if (sizeof(T) == 8) {
    return kSize == 4 ? MatrixRow{run % 4, run / 4} : MatrixRow{0, item * 4 + run};
  }
  if (kSize == 4) return {run, item};
  constexpr size_t kItemsPerBlock = std::max<size_t>(kSize / kRuns, 1);
  return {item / kItemsPerBlock, item % 4 + 4 * (run + kRuns * (item % kItemsPerBlock / 4))};
}

template <class T, size_t kSize>
const Instruction* multiply_matrices(Wave& wave, const Instruction* at) {
  constexpr size_t kWords = words_in(Lane<T>::kType);
  const auto& shape = *static_cast<const MatrixShape*>(at->shape);
  const size_t block_lanes = kSize * shape.blocks;
  const size_t per_lane = shape.depth * block_lanes / kLanes;
  const size_t items = kSize * block_lanes / kLanes;
  const size_t shared_blocks = (size_t{1} << field(at->immediate, 0, 3)) - 1;
  const size_t chosen_block = field(at->immediate, 3, 4) & shared_blocks;

  Rows<2> room;
  Unpacked<T> a;
  Unpacked<T> b;
  unpack(wave.rows_of(at->sources[0], room.row()), shape.element, per_lane, a);
  unpack(wave.rows_of(at->sources[1], room.row()), shape.element, per_lane, b);
  if (const u32 pattern = field(at->immediate, 7, 3); pattern != 0) rearrange(pattern, per_lane, b);

  const Operand& addend = at->sources[2];
  const u32* c = wave.rows_of(addend, room.row());
  Rows<32> result;
  for (size_t item = 0; item < items; ++item) {
    const u32* from = addend.is_vector ? c + item * kWords * kLanes : c;
    for (size_t run = 0; run < kLanes / kSize; ++run) {
      const MatrixRow place = result_row<T, kSize>(item, run);
      const size_t a_lane = place.row + kSize * ((place.block & ~shared_blocks) | chosen_block);
      std::array<T, kSize> sums;
      for (size_t j = 0; j < kSize; ++j) sums[j] = Lane<T>::get(from, run * kSize + j);
      for (size_t lanes = 0; lanes < kLanes; lanes += block_lanes) {
        for (size_t k = 0; k < per_lane; ++k) {
          const T factor = a[k][lanes + a_lane];
          const T* others = &b[k][lanes + kSize * place.block];
#pragma GCC unroll 32
          for (size_t j = 0; j < kSize; ++j) sums[j] = multiply_add(factor, others[j], sums[j]);
        }
      }
      for (size_t j = 0; j < kSize; ++j) {
        Lane<T>::put(result.row(item * kWords), nullptr, run * kSize + j, sums[j]);
      }
    }
  }
  std::memcpy(wave.row(at->destination), result.row(), items * kLanes * sizeof(T));
  return at + 1;
}

constexpr Named<MatrixShape> kMatrixShapes[]{
    {"f32_32x32x1f32", {multiply_matrices<float, 32>, 1, 2, Element::kF32}},
    {"f32_16x16x1f32", {multiply_matrices<float, 16>, 1, 4, Element::kF32}},
    {"f32_4x4x1f32", {multiply_matrices<float, 4>, 1, 16, Element::kF32}},
    {"f32_32x32x2f32", {multiply_matrices<float, 32>, 2, 1, Element::kF32}},
    {"f32_16x16x4f32", {multiply_matrices<float, 16>, 4, 1, Element::kF32}},
    {"f32_32x32x4f16", {multiply_matrices<float, 32>, 4, 2, Element::kF16}},
    {"f32_16x16x4f16", {multiply_matrices<float, 16>, 4, 4, Element::kF16}},
    {"f32_4x4x4f16", {multiply_matrices<float, 4>, 4, 16, Element::kF16}},
    {"f32_32x32x8f16", {multiply_matrices<float, 32>, 8, 1, Element::kF16}},
    {"f32_16x16x16f16", {multiply_matrices<float, 16>, 16, 1, Element::kF16}},
    {"f32_32x32x2bf16", {multiply_matrices<float, 32>, 2, 2, Element::kBf16}},
    {"f32_16x16x2bf16", {multiply_matrices<float, 16>, 2, 4, Element::kBf16}},
    {"f32_4x4x2bf16", {multiply_matrices<float, 4>, 2, 16, Element::kBf16}},
    {"f32_32x32x4bf16", {multiply_matrices<float, 32>, 4, 1, Element::kBf16}},
    {"f32_16x16x8bf16", {multiply_matrices<float, 16>, 8, 1, Element::kBf16}},
    {"f32_32x32x4bf16_1k", {multiply_matrices<float, 32>, 4, 2, Element::kBf16}},
    {"f32_16x16x4bf16_1k", {multiply_matrices<float, 16>, 4, 4, Element::kBf16}},
    {"f32_4x4x4bf16_1k", {multiply_matrices<float, 4>, 4, 16, Element::kBf16}},
    {"f32_32x32x8bf16_1k", {multiply_matrices<float, 32>, 8, 1, Element::kBf16}},
    {"f32_16x16x16bf16_1k", {multiply_matrices<float, 16>, 16, 1, Element::kBf16}},
    {"i32_32x32x4i8", {multiply_matrices<u32, 32>, 4, 2, Element::kI8}},
    {"i32_16x16x4i8", {multiply_matrices<u32, 16>, 4, 4, Element::kI8}},
    {"i32_4x4x4i8", {multiply_matrices<u32, 4>, 4, 16, Element::kI8}},
    {"i32_32x32x8i8", {multiply_matrices<u32, 32>, 8, 1, Element::kI8}},
    {"i32_16x16x16i8", {multiply_matrices<u32, 16>, 16, 1, Element::kI8}},
    {"f64_16x16x4f64", {multiply_matrices<double, 16>, 4, 1, Element::kF64}},
    {"f64_4x4x4f64", {multiply_matrices<double, 4>, 4, 4, Element::kF64}},
};

}  // namespace

bool prepare_matrix(const Decoded& decoded, Instruction& made) {
  std::string_view name = decoded.name;
  const MatrixShape* shape =
      take_prefix(name, "v_mfma_") ? find_named(kMatrixShapes, name) : nullptr;
  if (shape == nullptr) return false;
  made.run = shape->run;
  made.kind = InstructionClass::kMatrix;
  made.shape = shape;
  made.destination = row_of(decoded.destination);
  const bool is_double = shape->element == Element::kF64;
  made.sources = {operand(decoded, 0, Type::kB64), operand(decoded, 1, Type::kB64),
                  operand(decoded, 2, is_double ? Type::kF64 : Type::kF32)};
  // No more blocks can share their A than there are. The double forms have no such modifiers.
  const int sharing = std::min<int>(decoded.matrix.cbsz, std::countr_zero(shape->blocks));
  if (!is_double) made.immediate = sharing | decoded.matrix.abid << 3 | decoded.matrix.blgp << 7;
  return true;
}

}  // namespace rocproxy::sim::compute
