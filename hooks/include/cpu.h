// Every instruction that is particular to x86-64. A port starts here.
#pragma once

#include <x86intrin.h>

#include <cstddef>
#include <cstdint>

namespace rocproxy::cpu {

inline constexpr size_t kPageBytes = 4096;

// One turn of a spin loop.
inline void relax() noexcept { _mm_pause(); }

// Orders earlier stores before later ones, write-combined and non-temporal stores included. A
// C++ release does not cover those, and rings in device memory are written that way.
inline void store_fence() noexcept { _mm_sfence(); }

// The time-stamp counter. It is a clock only where the kernel uses it as one, under this name.
inline uint64_t counter() noexcept { return __rdtsc(); }
inline constexpr const char* kCounterClockSource = "tsc\n";

// Asks for a cache line that is about to be written.
inline void prefetch_for_write(const void* address) noexcept {
  asm("prefetchw (%0)" : : "r"(address));
}

}  // namespace rocproxy::cpu
