// Replaces the addresses of functions in the data of the object that holds rocSHMEM.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "elf/object.h"

namespace rocproxy::shmem::words {

template <typename T>
T* at(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): the loader's numbers
}

// Sets the protection of the pages around these bytes.
bool protect(uintptr_t address, size_t bytes, int protection);

struct Swap {
  const char* name;
  void* function;
  void* hook;
};

// In the import table, by name, as a lazy slot does not hold its function yet. False if one failed.
bool swap_imports(const elf::Object& owner, std::span<const Swap> swaps);

// In variables, by value.
void swap_variables(const elf::Object& owner, std::span<const Swap> swaps);

}  // namespace rocproxy::shmem::words
