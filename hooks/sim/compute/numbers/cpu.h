// The operations on rows that compilers do not vectorise by themselves, for AVX2 and for any CPU.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "compute/numbers/half.h"
#include "compute/numbers/lanes.h"

namespace rocproxy::sim::compute {

#ifdef __AVX2__

namespace avx2 {

constexpr size_t kWidth = 8;

inline __m256i load(const u32* words) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(words));
}
inline void store(u32* words, __m256i value) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(words), value);
}

// All ones in each of the eight lanes from `lane` on that is in the mask.
inline __m256i spread(Mask lanes, size_t lane) {
  const __m256i bits = _mm256_slli_epi32(_mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128),
                                         static_cast<int>(lane % 32));
  const __m256i word = _mm256_set1_epi32(static_cast<int>(lanes >> (lane & 32)));
  return _mm256_cmpeq_epi32(_mm256_and_si256(word, bits), bits);
}

}  // namespace avx2

// The lanes whose word has its top bit set.
inline Mask top_bits(const u32* row) {
  Mask lanes = 0;
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; lane += avx2::kWidth) {
    lanes |= Mask{static_cast<u32>(_mm256_movemask_ps(_mm256_castsi256_ps(avx2::load(row + lane))))}
             << lane;
  }
  return lanes;
}

// Makes a row that is all ones in the lanes of a mask, and zero elsewhere.
inline void expand(u32* to, Mask lanes) {
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; lane += avx2::kWidth) {
    avx2::store(to + lane, avx2::spread(lanes, lane));
  }
}

inline void copy_lanes(u32* to, const u32* from, Mask lanes) {
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; lane += avx2::kWidth) {
    avx2::store(to + lane, _mm256_blendv_epi8(avx2::load(to + lane), avx2::load(from + lane),
                                              avx2::spread(lanes, lane)));
  }
}

inline void broadcast(u32* to, u32 value) {
  const __m256i all = _mm256_set1_epi32(static_cast<int>(value));
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; lane += avx2::kWidth) avx2::store(to + lane, all);
}

inline void halves_to_floats(u32* to, const u32* from) {
  for (size_t lane = 0; lane < kLanes; lane += avx2::kWidth) {
    const __m256i words = _mm256_and_si256(avx2::load(from + lane), _mm256_set1_epi32(0xffff));
    const __m128i halves =
        _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    avx2::store(to + lane, _mm256_castps_si256(_mm256_cvtph_ps(halves)));
  }
}

inline void floats_to_halves(u32* row) {
  for (size_t lane = 0; lane < kLanes; lane += avx2::kWidth) {
    const __m128i halves =
        _mm256_cvtps_ph(_mm256_castsi256_ps(avx2::load(row + lane)), _MM_FROUND_CUR_DIRECTION);
    avx2::store(row + lane, _mm256_cvtepu16_epi32(halves));
  }
}

#else

inline Mask top_bits(const u32* row) {
  Mask lanes = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) lanes |= Mask{row[lane] >> 31} << lane;
  return lanes;
}

inline void expand(u32* to, Mask lanes) {
  for (size_t lane = 0; lane < kLanes; ++lane) to[lane] = has_lane(lanes, lane) ? ~0U : 0;
}

inline void copy_lanes(u32* to, const u32* from, Mask lanes) {
  for_each_lane(lanes, [&](size_t lane) { to[lane] = from[lane]; });
}

inline void broadcast(u32* to, u32 value) {
  for_all_lanes([&](size_t lane) { to[lane] = value; });
}

inline void halves_to_floats(u32* to, const u32* from) {
  for_all_lanes([&](size_t lane) { to[lane] = bits_of(from_half(from[lane])); });
}

inline void floats_to_halves(u32* row) {
  for_all_lanes([&](size_t lane) { row[lane] = to_half(as_float(row[lane])); });
}

#endif

}  // namespace rocproxy::sim::compute
