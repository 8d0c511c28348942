// Who is sending a packet or a copy, and when.
#pragma once

#include <cstdint>

#include "base/clock.h"
#include "base/thread.h"
#include "markers/context.h"

namespace rocproxy {

struct Producer {
  uint64_t ticks;
  uint32_t tid;  // with --stacks, it stands for a Sender: see spool::kSenderBit
  uint32_t context;
  uint64_t call;  // see spool::call_tag
};

inline Producer this_producer() noexcept {
  const uint32_t tid = thread_id();
  const uint32_t context = markers::context_of(tid, this_thread.range);
  return {clock::ticks(), tid, context, this_thread.call};
}

}  // namespace rocproxy
