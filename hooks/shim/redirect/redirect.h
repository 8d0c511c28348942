// Sends the calls of another library's functions through the shim, however the caller finds them.
//
// A preloaded definition is passed by when the caller uses the library's handle or RTLD_DEEPBIND,
// or when the library is preloaded first. So the library's own symbols are changed, in memory, to
// point at wrappers, and so are the pointers that the loader has already filled from them. `dlsym`
// and `dlopen` are left alone, because what they do depends on who calls them.
//
// To take further names, declare a Family of them and add it to the list in loads.cpp.
#pragma once

#include <atomic>
#include <climits>
#include <cstdint>
#include <span>

#include "elf/symbols.h"

namespace rocproxy::redirect {

// The number of a loaded library that defines some of a family's functions. Each has wrappers of
// its own, so that a call reaches the library that it was meant for. Numbers are reused.
using Library = uint32_t;
inline constexpr Library kMostLibraries = 16;
inline constexpr Library kNoLibrary = kMostLibraries;

struct Function {
  const char* name;
  void* (*wrapper)(const Function&, Library);  // see wrappers.h
  std::atomic<void*> originals[kMostLibraries + 1]{};
  std::atomic<Library> behind_export{kNoLibrary};

  [[nodiscard]] void* wrapper_for(Library library) const { return wrapper(*this, library); }

  // The library's own function; null if it has none, and for kNoLibrary.
  [[nodiscard]] void* original(Library library) const {
    return originals[library].load(std::memory_order_acquire);  // pairs with the store in `adopt`
  }
};

// Functions that come in one library. It must be `constinit`: it is used before constructors run.
struct Family {
  std::span<Function> functions;
  const char* if_missed;  // the sentence for the trace when a library could not be redirected
  // For a large family, none of whose functions the shim exports: says quickly whether an object is
  // its library. It may fill `functions` first.
  bool (*is_library)(const elf::Symbols&) = nullptr;

  char library_names[kMostLibraries][NAME_MAX + 1]{};
  uint32_t loaded_at_start = 0;  // a bit for each library that can never be unloaded
  std::atomic<uint32_t> later_loads{0};
  std::atomic<uint32_t> later_loads_resolved{0};
  std::atomic<bool> has_missed{false};
};

// Redirects the libraries that were loaded since the last call. They must have been relocated.
void take_new_libraries(std::span<Family* const> families);

// Whether a library is loaded whose functions are not redirected.
bool has_escaped(const Family& family);

void resolve_exports(Family& family);

// For the shim's own exported definition of `function`: the library to pass the call on to. That is
// the next in the loader's search order, or else one that was loaded with RTLD_LOCAL. It then stays
// loaded.
inline Library behind_export(Family& family, const Function& function) {
  // Acquire: pairs with the stores in `take_new_libraries` and `resolve_exports`.
  if (family.later_loads.load(std::memory_order_acquire) !=
      family.later_loads_resolved.load(std::memory_order_acquire)) [[unlikely]] {
    resolve_exports(family);
  }
  return function.behind_export.load(std::memory_order_acquire);
}

}  // namespace rocproxy::redirect
