// What the shim keeps for each of the program's threads.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "clock.h"
#include "markers/context.h"

namespace rocproxy {
namespace spool {
struct ThreadLog;
}

struct ThreadState {
  uint32_t id;     // 0 until first asked for
  uint32_t range;  // the context of its innermost pushed range, or 0
  spool::ThreadLog* log;
};

inline constinit thread_local ThreadState this_thread{};

inline uint32_t thread_id() noexcept {
  if (this_thread.id == 0) [[unlikely]] {
    this_thread.id = syscall(SYS_gettid);  // glibc 2.28 has no gettid()
  }
  return this_thread.id;
}

// Who is sending a packet or a copy, and when.
struct Producer {
  uint64_t ticks;
  uint32_t tid;  // with --stacks, it stands for a Sender: see spool::kSenderBit
  uint32_t context;
};

inline Producer this_producer() noexcept {
  const uint32_t tid = thread_id();
  const uint32_t context = markers::context_of(tid, this_thread.range);
  return {clock::ticks(), tid, context};
}

}  // namespace rocproxy
