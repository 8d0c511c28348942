// Which signal handler is running. The runtime calls them on a thread of its own, and HIP runs the
// program's host callbacks inside one, so one that does not return holds up all the others.
#pragma once

#include <cstdint>

namespace rocproxy::callbacks {

struct Running {
  uint64_t since;  // ticks
  uint32_t tid;    // 0 if no handler is running
};

void hook();

// The handler that has been running for longest. The answer may be stale.
Running oldest() noexcept;

// In a forked child.
void forget();

}  // namespace rocproxy::callbacks
