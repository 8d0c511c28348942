// The operations on rows that compilers do not vectorise by themselves, for AVX2 and for any CPU.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <cstring>
#include <type_traits>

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

// The 64-bit products of two rows, as two rows. T says whether they are signed.
template <class T>
void multiply_wide(u32* to, const u32* a, const u32* b) {
  const auto multiply = [](__m256i x, __m256i y) {
    return std::is_signed_v<T> ? _mm256_mul_epi32(x, y) : _mm256_mul_epu32(x, y);
  };
  for (size_t lane = 0; lane < kLanes; lane += avx2::kWidth) {
    const __m256i x = avx2::load(a + lane);
    const __m256i y = avx2::load(b + lane);
    const __m256i even = multiply(x, y);
    const __m256i odd = multiply(_mm256_srli_epi64(x, 32), _mm256_srli_epi64(y, 32));
    avx2::store(to + lane, _mm256_blend_epi32(even, _mm256_slli_epi64(odd, 32), 0xaa));
    avx2::store(to + kLanes + lane, _mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xaa));
  }
}

// Reads the word at each lane's offset, none of which is above `last`. Eight lanes usually find
// theirs within 32 bytes, and then one load serves them all.
inline void gather_words(u32* to, const void* base, const u32* offsets, u32 last) {
  const auto* bytes = static_cast<const std::byte*>(base);
  for (size_t lane = 0; lane < kLanes; lane += avx2::kWidth) {
    const __m256i wanted = avx2::load(offsets + lane);
    const auto read_from = [&](u32 start) {
      const __m256i within = _mm256_sub_epi32(wanted, _mm256_set1_epi32(static_cast<int>(start)));
      if (u64{start} + 28 > last || _mm256_testz_si256(within, _mm256_set1_epi32(~28)) == 0) {
        return false;
      }
      const __m256i words = avx2::load(reinterpret_cast<const u32*>(bytes + start));
      avx2::store(to + lane, _mm256_permutevar8x32_epi32(words, _mm256_srli_epi32(within, 2)));
      return true;
    };
    if (read_from(offsets[lane] & ~31U) || read_from(offsets[lane])) continue;
#pragma GCC unroll 8
    for (size_t k = lane; k < lane + avx2::kWidth; ++k) {
      std::memcpy(to + k, bytes + offsets[k], sizeof(u32));
    }
  }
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

template <class T>
void multiply_wide(u32* to, const u32* a, const u32* b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, i64, u64>;
  for_all_lanes([=](size_t lane) {
    const Wide product = Wide{static_cast<T>(a[lane])} * static_cast<T>(b[lane]);
    to[lane] = product;
    to[kLanes + lane] = product >> 32;
  });
}

inline void gather_words(u32* to, const void* base, const u32* offsets, u32 /*last*/) {
  for (size_t lane = 0; lane < kLanes; ++lane) {
    std::memcpy(to + lane, static_cast<const std::byte*>(base) + offsets[lane], sizeof(u32));
  }
}

inline void halves_to_floats(u32* to, const u32* from) {
  for_all_lanes([&](size_t lane) { to[lane] = bits_of(from_half(from[lane])); });
}

inline void floats_to_halves(u32* row) {
  for_all_lanes([&](size_t lane) { row[lane] = to_half(as_float(row[lane])); });
}

#endif

// Each lane takes the word of another, whose number times 4 is in `offsets`.
inline void permute_lanes(u32* to, const u32* from, const u32* offsets) {
  gather_words(to, from, offsets, (kLanes - 1) * sizeof(u32));
}

}  // namespace rocproxy::sim::compute
