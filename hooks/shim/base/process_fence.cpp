#include "base/process_fence.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "base/clock.h"
#include "base/guest.h"
#include "base/sandbox.h"

namespace rocproxy::process_fence {
namespace {

bool membarrier(int command) {
  const PreserveErrno preserve_errno;
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

// A store buffer drains in about a microsecond, and at once if its thread is taken off the CPU.
void outwait_store_buffers() {
  constexpr int64_t kAmpleTime = 100 * clock::kMicrosecond;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const int64_t until = clock::nanoseconds() + kAmpleTime;
  while (clock::nanoseconds() < until) {
  }
}

// The first registration takes microseconds while the process has one thread, and milliseconds
// once the runtime has started more.
[[gnu::constructor]] void register_before_main() { is_available(); }

}  // namespace

bool is_available() noexcept {
  return sandbox::may_be_filtered() || membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

void run() noexcept {
  if (sandbox::may_be_filtered() || !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    outwait_store_buffers();
  }
}

}  // namespace rocproxy::process_fence
