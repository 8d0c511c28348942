#include "process_fence.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

namespace rocproxy::process_fence {
namespace {

bool membarrier(int command) {
  const Unnoticed unnoticed;
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

// The first registration takes microseconds while the process has one thread, and milliseconds
// once the runtime has started more.
[[gnu::constructor]] void register_before_main() { is_available(); }

}  // namespace

bool is_available() noexcept { return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED); }

void run() noexcept { membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

}  // namespace rocproxy::process_fence
