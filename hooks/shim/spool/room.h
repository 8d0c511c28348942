// Whether a spool may grow. Spools leave a reserve on their file system for the trace and for other
// programs. Each asks the file system itself, so the reserve holds however many there are.
#pragma once

#include <cstdint>

namespace rocproxy::spool {

enum class Need {
  kBasic,    // what a process needs even while the collector keeps up
  kBacklog,  // more than that. It leaves a larger reserve
};

// Whether the file open as `descriptor` may take `bytes` more. If not, errno is ENOSPC, or ENOMEM
// for a file that is kept in memory.
bool has_room(int descriptor, uint64_t bytes, Need need);

}  // namespace rocproxy::spool
