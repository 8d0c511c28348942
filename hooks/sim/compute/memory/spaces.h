// Moves a wave's data to and from global memory, LDS and scratch. Every address is checked here,
// so nothing that a kernel does can reach the host's other memory.
//
// The data is *packed*: the lanes' values lie one after another, each in at least one whole word.
#pragma once

#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {

using Packed = Rows<4>;

constexpr size_t words_for(size_t bytes) { return (bytes + 3) / 4; }

inline constexpr Rows<1> kZeros{};

// A lane's address is its two words, plus the bias.
struct Addresses {
  const u32* low;
  const u32* high;
  u64 bias;
  bool may_be_local;  // the apertures of LDS and scratch apply

  [[nodiscard]] u64 of(size_t lane) const { return join(low[lane], high[lane]) + bias; }
};

// All these throw Stop. A coherent access to global memory also throws NeedsOrder.
void load(Wave& wave, const Addresses& from, Mask lanes, size_t bytes, bool coherent, u32* packed);
void store(Wave& wave, const Addresses& to, Mask lanes, size_t bytes, const u32* packed);

// Past the end of LDS, loads give zeros and stores do nothing.
void load_lds(Wave& wave, const u32* offsets, u32 bias, Mask lanes, size_t bytes, u32* packed);
void store_lds(Wave& wave, const u32* offsets, u32 bias, Mask lanes, size_t bytes,
               const u32* packed);

// Copies global memory that may span regions. It ignores held stores.
void load_bytes(Wave& wave, u64 address, size_t bytes, size_t lane, void* to);

// Counts the part of a load of `load_bytes` that was of a peer's memory.
void count_peers_in(Wave& wave, u64 address, size_t bytes);

// Replaces one aligned value, in global memory or in the LDS aperture, and returns the old one.
u64 update(Wave& wave, u64 address, size_t bytes, size_t lane, Combine combine, u64 data, u64 more);

}  // namespace rocproxy::sim::compute
