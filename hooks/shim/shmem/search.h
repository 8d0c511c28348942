// Searches a loaded object for signs of rocSHMEM. Nothing outside its segments is read, even if its
// tables point there.
//
// The caller keeps the object loaded, by working inside `elf::for_each_object`.
#pragma once

#include <span>
#include <string_view>

#include "elf/object.h"

namespace rocproxy::shmem {

// Whether the object calls HIP's allocators of host or fine-grained memory. This costs little even
// in a huge library, so it comes before any search.
bool imports_allocators(const elf::Object& object);

// Where the first constant that begins with `text` is, up to its NUL; empty if there is none.
std::string_view find_text(const elf::Object& object, std::string_view text);

// The slots of the vtable of the class with this RTTI name; empty if it is not found.
std::span<void*> find_vtable(const elf::Object& object, std::string_view name);

}  // namespace rocproxy::shmem
