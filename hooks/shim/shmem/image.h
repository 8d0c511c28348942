// Looks into a loaded object. Nothing is read that its segments do not cover, whatever it claims.
//
// The caller keeps the object loaded, by working inside `for_each_object`.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "shmem/owner.h"

namespace rocproxy::shmem {

// Calls `visit(object)` for each loaded object, oldest first, until that returns true.
template <typename Visit>
bool for_each_object(Visit visit) {
  const auto step = [](dl_phdr_info* info, size_t /*size*/, void* data) -> int {
    const Owner object{info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
    return (*static_cast<Visit*>(data))(object);
  };
  return dl_iterate_phdr(step, &visit) != 0;
}

// An entry of the dynamic section, as a number or as an address in memory; 0 if there is none.
uintptr_t dynamic_value(const Owner& object, int64_t tag);
uintptr_t dynamic_address(const Owner& object, int64_t tag);

// How many objects the loader has ever added.
uint64_t objects_ever_loaded();

// Whether the object calls HIP's allocators of host or fine-grained memory. This costs little even
// in a huge library, so it comes before any search.
bool imports_allocators(const Owner& object);

// Where the first constant that begins with `text` is, up to its NUL; empty if there is none.
std::string_view find_text(const Owner& object, std::string_view text);

// The slots of the vtable of the class with this RTTI name; empty if it is not found.
std::span<void*> find_vtable(const Owner& object, std::string_view name);

// Stores `values` over as many slots, and leaves their pages' protection as it was.
[[nodiscard]] bool overwrite(const Owner& object, void** slots, std::span<void* const> values);

}  // namespace rocproxy::shmem
