// Runs our code before and after a patched function, which notices nothing.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocproxy::shmem {

// The thunk's stack frame. It keeps every register that our code may change, not only arguments and
// results: a caller that was compiled together with its callee may rely on any of them.
struct CallFrame {
  uint64_t stack_arguments[8];  // a copy, where the function looks for them
  uint64_t arguments[6];
  uint64_t others[3];
  uint64_t patch;   // the number that the stub pushed
  uint64_t resume;  // `enter` sets this and the rest
  uint64_t index;
  uint64_t is_outermost;
  uint64_t unused;
  uint8_t vectors[16][16];
};
static_assert(offsetof(CallFrame, patch) == 136 && offsetof(CallFrame, vectors) == 176);
static_assert(sizeof(CallFrame) == 432);

extern "C" {
void rocproxy_shmem_thunk();
void rocproxy_shmem_enter(CallFrame* frame) noexcept;
void rocproxy_shmem_leave(CallFrame* frame) noexcept;
}

}  // namespace rocproxy::shmem
