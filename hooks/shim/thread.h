// What the shim keeps for each of the program's threads.
#pragma once

#include <unistd.h>

#include <cstdint>

namespace rocproxy {

struct ThreadState {
  uint32_t id;  // 0 until first asked for
};

inline constinit thread_local ThreadState this_thread{};

inline uint32_t thread_id() noexcept {
  if (this_thread.id == 0) [[unlikely]] {
    this_thread.id = gettid();
  }
  return this_thread.id;
}

}  // namespace rocproxy
