// Reads and patches a loaded object: the program itself, or a library.
//
// The caller keeps the object loaded, by working inside `for_each_object`.
#pragma once

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace rocproxy::elf {

struct Object {
  uintptr_t base;    // what the loader added to its addresses
  const char* path;  // as the loader has it; empty for the program
  std::span<const ElfW(Phdr)> segments;
};

// Calls `visit(object)` for each loaded object, oldest first, until that returns true.
template <typename Visit>
bool for_each_object(Visit visit) {
  const auto step = [](dl_phdr_info* info, size_t /*size*/, void* data) -> int {
    const Object object{info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
    return (*static_cast<Visit*>(data))(object);
  };
  return dl_iterate_phdr(step, &visit) != 0;
}

// How many objects the loader has ever added.
uint64_t objects_ever_loaded();

// The segment with these permissions that loaded `address` from the object's file, or null.
const ElfW(Phdr) * segment_at(const Object& object, uintptr_t address, uint32_t flags = PF_R);

// The first segment of this type, or null.
const ElfW(Phdr) * segment_of_type(const Object& object, uint32_t type);

// Whether the address is in a segment of this type, with at least these flags. Unlike `segment_at`,
// it includes the zero-filled end of the segment.
bool lies_in(const Object& object, uintptr_t address, uint32_t type, uint32_t flags = 0);

inline bool contains(const Object& object, const void* address) {
  return lies_in(object, reinterpret_cast<uintptr_t>(address), PT_LOAD);
}

// Up to `count` items at `address`, cut short at the end of the segment.
template <typename T>
std::span<T> readable(const Object& object, uintptr_t address, size_t count = SIZE_MAX) {
  const auto* segment = segment_at(object, address);
  if (segment == nullptr || address % alignof(T) != 0) return {};
  const size_t bytes = object.base + segment->p_vaddr + segment->p_filesz - address;
  return {reinterpret_cast<T*>(address), std::min(count, bytes / sizeof(T))};
}

// An entry of the dynamic section, as a number or as an address in memory; 0 if there is none.
uintptr_t dynamic_value(const Object& object, int64_t tag);
uintptr_t dynamic_address(const Object& object, int64_t tag);

template <typename T>
T* dynamic_table(const Object& object, int64_t tag) {
  return reinterpret_cast<T*>(dynamic_address(object, tag));
}

// Stores `values` over as many slots, and leaves their pages' protection as it was.
[[nodiscard]] bool overwrite(const Object& object, void** slots, std::span<void* const> values);

}  // namespace rocproxy::elf
