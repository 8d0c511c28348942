// Replacing a library function, and calling the one that was replaced.
#pragma once

#include <dlfcn.h>

#include <atomic>

#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

namespace rocproxy::sim {

// The definition of `name` that `kOurs` hides. It is looked up on first use, since other
// libraries' constructors may run before ours. That clears a `dlerror` that the program has not
// read yet, so make the first use of a libc function in a constructor.
template <auto kOurs>
auto next(const char* name) {
  static std::atomic<void*> found;
  // Relaxed: every thread that looks finds the same address.
  void* function = found.load(std::memory_order_relaxed);
  if (function == nullptr) {
    function = dlsym(RTLD_NEXT, name);
    found.store(function, std::memory_order_relaxed);
  }
  return reinterpret_cast<decltype(kOurs)>(function);
}

}  // namespace rocproxy::sim

#define SIM_NEXT(function) ::rocproxy::sim::next<&function>(#function)
