// Replacing a library function, and calling the one that was replaced.
#pragma once

#include <dlfcn.h>

#include <atomic>

#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

namespace rocproxy::sim {

// Relaxed: every thread that looks finds the same address.
template <auto kOurs>
inline std::atomic<void*> hidden_by;

// The definition that `kOurs` hides, if next() has found it. This is for functions that an
// allocator may call as it starts, when looking one up would call the allocator again.
template <auto kOurs>
auto found() {
  return reinterpret_cast<decltype(kOurs)>(hidden_by<kOurs>.load(std::memory_order_relaxed));
}

// The definition of `name` that `kOurs` hides. It is looked up on first use, since other
// libraries' constructors may run before ours. That clears a `dlerror` that the program has not
// read yet, so make the first use of a libc function in a constructor.
template <auto kOurs>
auto next(const char* name) {
  if (found<kOurs>() == nullptr) {
    hidden_by<kOurs>.store(dlsym(RTLD_NEXT, name), std::memory_order_relaxed);
  }
  return found<kOurs>();
}

}  // namespace rocproxy::sim

#define SIM_NEXT(function) ::rocproxy::sim::next<&function>(#function)
#define SIM_FOUND(function) ::rocproxy::sim::found<&function>()
