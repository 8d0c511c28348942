// Calls libc's definition of a function that the shim also defines.
#pragma once

#include <dlfcn.h>

#include <atomic>

namespace rocproxy {

template <typename Function>
class Next {
 public:
  constexpr explicit Next(const char* name, const char* version = nullptr)
      : name_(name), version_(version) {}

  // dlsym takes locks, so call this before main for a function that may be called after vfork.
  Function* find() {
    // Relaxed: every thread that looks finds the same address.
    void* function = found_.load(std::memory_order_relaxed);
    if (function == nullptr) {
      // Before glibc 2.36, dlsym chooses the oldest version of a function that has several.
      if (version_ != nullptr) function = dlvsym(RTLD_NEXT, name_, version_);
      if (function == nullptr) function = dlsym(RTLD_NEXT, name_);
      found_.store(function, std::memory_order_relaxed);
    }
    return reinterpret_cast<Function*>(function);
  }

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    return find()(arguments...);
  }

 private:
  const char* name_;
  const char* version_;
  std::atomic<void*> found_ = nullptr;
};

}  // namespace rocproxy
