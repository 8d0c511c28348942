// Tests an address that the program gave, and that may be bad.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <ctime>

namespace rocproxy {

// Has the kernel read a word for us, so that a bad address is an error and not a fault. A futex
// wait that does not wait serves for device memory too, which process_vm_readv refuses, and no
// sandbox forbids it. It changes errno.
inline bool is_readable(uint64_t address) {
  constexpr uint32_t kUnlikely = 0xa5c3e187;
  const timespec at_once{};
  return syscall(SYS_futex, address & ~uint64_t{3}, FUTEX_WAIT_PRIVATE, kUnlikely, &at_once) == 0 ||
         errno == EAGAIN || errno == ETIMEDOUT;
}

}  // namespace rocproxy
