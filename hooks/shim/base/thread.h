// What the shim keeps for each of the program's threads.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace rocproxy {
namespace spool {
struct ThreadLog;
}

struct ThreadState {
  uint32_t id;                 // 0 until first asked for
  uint32_t range;              // the context of its innermost pushed range, or 0
  uint64_t call;               // the tag of the HIP call that it is in, or 0
  const uint64_t* call_frame;  // where that call lies on the stack
  spool::ThreadLog* log;
  const uint64_t* rccl_frame;  // equals `call_frame` while the innermost call is RCCL's
};

inline constinit thread_local ThreadState this_thread{};

inline uint32_t thread_id() noexcept {
  if (this_thread.id == 0) [[unlikely]] {
    this_thread.id = syscall(SYS_gettid);  // glibc 2.28 has no gettid()
  }
  return this_thread.id;
}

}  // namespace rocproxy
