// Multiplicative hashing, for the shim's fixed tables.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocproxy {

// Only the upper bits of the result depend on all of the key.
constexpr uint64_t mix(uint64_t key) noexcept {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return key * kGoldenRatio;
}

// The place of `key` in a table of 2^`bits` entries.
constexpr size_t hash(uint64_t key, unsigned bits) noexcept { return mix(key) >> (64 - bits); }

}  // namespace rocproxy
