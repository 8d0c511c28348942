// Every instruction that is particular to x86-64. A port starts here, and goes on in the files
// named *x86_64*, which know its calling convention.
#pragma once

#include <elf.h>
#include <x86intrin.h>

#include <cstddef>
#include <cstdint>

namespace rocproxy::cpu {

inline constexpr size_t kPageBytes = 4096;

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

// Whether a relocation of this type fills a slot of the import table.
constexpr bool is_import(uint64_t type) noexcept {
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

}  // namespace rocproxy::cpu
