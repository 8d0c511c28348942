#include "redirect/redirect.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/atomic.h"
#include "base/guest.h"
#include "elf/symbols.h"

namespace rocproxy::redirect {
namespace {

using elf::contains;
using elf::for_each_object;
using elf::Object;
using elf::Symbol;
using elf::Symbols;

std::atomic<uint64_t> objects_seen{0};  // relaxed: a stale count only repeats some work

bool is_shim(const Object& object) { return contains(object, &objects_seen); }

// Calls `visit(object)` for at least those objects that came after the first `seen` ever loaded.
// The loader's list is locked meanwhile, so two threads never visit at once. `visit` must not call
// `dlsym`, which takes the loader's locks in the other order.
void for_each_new_object(uint64_t seen, auto visit) {
  for_each_object([&](const Object& /*first*/) {
    uint64_t remaining = 0;
    for_each_object([&](const Object& /*object*/) {
      ++remaining;
      return false;
    });
    const uint64_t added = elf::objects_ever_loaded() - seen;
    for_each_object([&](const Object& object) {
      if (remaining-- <= added && !is_shim(object)) visit(object);
      return false;
    });
    return true;
  });
}

// The library whose wrapper or own function is at `address`.
Library library_at(const Function& function, const void* address) {
  for (Library library = 0; library < kMostLibraries; ++library) {
    const void* original = function.original(library);
    if (original == nullptr) continue;
    if (address == original || address == function.wrapper_for(library)) return library;
  }
  return kNoLibrary;
}

// Whether the object defines functions of the family, and none of them is redirected.
bool needs_redirecting(const Family& family, const Object& object) {
  const Symbols symbols(object);
  if (family.is_library != nullptr && !family.is_library(symbols)) return false;
  bool defines_any = false;
  for (const Function& function : family.functions) {
    const Symbol* symbol = symbols.find_function(function.name);
    if (symbol == nullptr) continue;
    if (!contains(object, symbols.address_of(*symbol))) return false;
    defines_any = true;
  }
  return defines_any;
}

// Forgets the libraries that have been unloaded, and returns the lowest number that is free.
Library free_number(Family& family) {
  uint32_t in_use = family.loaded_at_start;
  for_each_object([&](const Object& object) {
    const Symbols symbols(object);
    for (const Function& function : family.functions) {
      const Symbol* symbol = symbols.find_function(function.name);
      if (symbol == nullptr || contains(object, symbols.address_of(*symbol))) continue;
      in_use |= 1U << library_at(function, symbols.address_of(*symbol));
    }
    return false;
  });
  for (Library library = 0; library < kMostLibraries; ++library) {
    if ((in_use & (1U << library)) != 0) continue;
    family.library_names[library][0] = '\0';
    for (Function& function : family.functions)
      function.originals[library].store(nullptr, kRelaxed);
  }
  return std::min<Library>(std::countr_one(in_use), kNoLibrary);
}

// Points the object's symbols at the wrappers. False if that failed for any of them.
bool adopt(Family& family, const Object& object, bool is_start) {
  const Library library = free_number(family);
  if (library == kNoLibrary) return false;
  const Symbols symbols(object);
  char* name = family.library_names[library];
  name[symbols.library_name().copy(name, NAME_MAX)] = '\0';
  if (is_start) family.loaded_at_start |= 1U << library;
  bool is_whole = true;
  for (Function& function : family.functions) {
    Symbol* symbol = symbols.find_function(function.name);
    if (symbol == nullptr) continue;
    function.originals[library].store(symbols.address_of(*symbol), kRelease);
    if (!symbols.set_address(*symbol, function.wrapper_for(library))) is_whole = false;
  }
  return is_whole;
}

// The first library that the object was linked against and that is `wanted`.
Library linked_library(const Family& family, const Symbols& symbols, auto wanted) {
  Library found = kNoLibrary;
  symbols.for_each_dependency([&](std::string_view name) {
    for (Library library = 0; library < kMostLibraries && found == kNoLibrary; ++library) {
      if (name == family.library_names[library] && wanted(library)) found = library;
    }
    return found != kNoLibrary;
  });
  return found;
}

// Points the object's imports of the family at the wrappers. `is_global` says, for each function,
// whether a library in the global search order defines it; it is null if the shim exports none of
// them. False if an import was left as it was.
bool rebind(const Family& family, const Object& object, const bool* is_global) {
  const Symbols symbols(object);
  bool is_whole = true;
  symbols.for_each_import([&](const char* name, void** slot) {
    const auto function = std::ranges::find_if(family.functions, [name](const Function& known) {
      return *known.name == *name && std::strcmp(known.name, name) == 0;
    });
    if (function == family.functions.end()) return;
    Library library = library_at(*function, *slot);
    if (library == kNoLibrary && is_global != nullptr &&
        !is_global[function - family.functions.begin()]) {
      // The loader chose the shim's export, or will. Untraced, the object would call the library
      // that came with it, which need not be the only one in the process.
      library = linked_library(
          family, symbols, [&](Library linked) { return function->original(linked) != nullptr; });
    }
    if (library == kNoLibrary) return;
    void* const wrapper = function->wrapper_for(library);
    if (!elf::overwrite(object, slot, {&wrapper, 1})) is_whole = false;
  });
  return is_whole;
}

// What the loader finds for the function in `scope`.
Library look_up(void* scope, const Function& function) {
  const void* address = dlsym(scope, function.name);
  if (address == nullptr) dlerror();  // or the program would find our failure there
  return library_at(function, address);
}

bool rebind_new_objects(Family& family, uint64_t seen) {
  const bool has_exports = family.is_library == nullptr;
  const auto is_global = has_exports ? try_allocate<bool>(family.functions.size()) : nullptr;
  if (has_exports && !is_global) return false;
  for (size_t i = 0; has_exports && i < family.functions.size(); ++i) {
    Function& function = family.functions[i];
    const Library next = look_up(RTLD_NEXT, function);
    is_global[i] = next != kNoLibrary || look_up(RTLD_DEFAULT, function) != kNoLibrary;
    if (seen == 0) function.behind_export.store(next, kRelease);
  }
  bool is_whole = true;
  for_each_new_object(seen, [&](const Object& object) {
    if (!rebind(family, object, is_global.get())) is_whole = false;
  });
  return is_whole;
}

void take_new_libraries(Family& family, uint64_t seen) {
  bool is_whole = true;
  bool has_new_library = false;
  bool has_new_user = false;
  for_each_new_object(seen, [&](const Object& object) {
    if (needs_redirecting(family, object)) {
      has_new_library = true;
      if (!adopt(family, object, seen == 0)) is_whole = false;
    }
    const auto any = [](Library /*library*/) { return true; };
    if (linked_library(family, Symbols(object), any) != kNoLibrary) has_new_user = true;
  });
  if ((has_new_library || has_new_user) && !rebind_new_objects(family, seen)) is_whole = false;
  if (has_new_library && seen != 0) family.later_loads.fetch_add(1, kRelease);
  if (!is_whole) family.has_missed.store(true, kRelaxed);  // it orders nothing
}

// Keeps the library loaded for good. False if it is gone already, or lacks the function.
bool pin(const Function& function, Library library) {
  Dl_info info{};
  if (dladdr(function.original(library), &info) == 0) return false;
  void* handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) {
    dlerror();  // or the program would find our failure there
    return false;
  }
  if (look_up(handle, function) == library) return true;
  dlclose(handle);
  return false;
}

// The library for the shim's export of `function`, now that more have been loaded.
Library choose_behind_export(const Family& family, const Function& function) {
  const Library before = function.behind_export.load(kAcquire);
  const Library next = look_up(RTLD_NEXT, function);
  if (next != kNoLibrary && (next == before || pin(function, next))) return next;
  if (before != kNoLibrary) return before;
  for (Library library = 0; library < kMostLibraries; ++library) {
    // One that was there at the start, and is not next, comes before the shim.
    if ((family.loaded_at_start & (1U << library)) == 0 && pin(function, library)) return library;
  }
  return kNoLibrary;
}

}  // namespace

void take_new_libraries(std::span<Family* const> families) {
  const PreserveErrno preserve_errno;
  const uint64_t loaded = elf::objects_ever_loaded();
  const uint64_t seen = objects_seen.exchange(loaded, kRelaxed);
  if (seen == loaded) return;
  for (Family* family : families) take_new_libraries(*family, seen);
}

bool has_escaped(const Family& family) {
  return for_each_object(
      [&](const Object& object) { return !is_shim(object) && needs_redirecting(family, object); });
}

// There is no lock: the call may come from a constructor, with the loader's lock held. Threads that
// come at once all do the work, and find the same.
void resolve_exports(Family& family) {
  const PreserveErrno preserve_errno;
  const uint32_t loads = family.later_loads.load(kAcquire);
  for (Function& function : family.functions) {
    function.behind_export.store(choose_behind_export(family, function), kRelease);
  }
  family.later_loads_resolved.store(loads, kRelease);
}

}  // namespace rocproxy::redirect
