// A seccomp filter may kill the process for a system call that the program itself never makes, and
// there is no way to ask a filter what it allows. So the shim makes an unusual call only when there
// is no filter. A program can install one at any time: ask just before each such call.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <string_view>

#include "base/atomic.h"
#include "base/guest.h"

namespace rocproxy::sandbox {
namespace detail {

// Relaxed throughout: it orders nothing. A filter can never be removed.
inline constinit std::atomic<bool> was_filtered{false};

// False also if the file cannot be read.
inline bool status_shows_no_filter() noexcept {
  constexpr std::string_view kWanted = "\nSeccomp:\t0";
  const int file = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char text[1024];
  size_t matched = 0;
  for (ssize_t length = 0;
       matched < kWanted.size() && (length = read(file, text, sizeof text)) > 0;) {
    for (const char letter : std::string_view(text, length)) {
      if (letter != kWanted[matched]) matched = 0;
      if (letter == kWanted[matched] && ++matched == kWanted.size()) break;
    }
  }
  close(file);
  return matched == kWanted.size();
}

}  // namespace detail

// For the program's threads. It reads a file, with the calls that the runtime makes too.
inline bool may_be_filtered() noexcept {
  if (detail::was_filtered.load(kRelaxed)) return true;
  const PreserveErrno preserve_errno;
  if (detail::status_shows_no_filter()) return false;
  detail::was_filtered.store(true, kRelaxed);
  return true;
}

// For the shim's own threads, where opening a file would change the descriptors that the program
// gets. It calls prctl, but only if `may_be_filtered` has never found a filter.
inline bool may_be_filtered_in_background() noexcept {
  return detail::was_filtered.load(kRelaxed) || prctl(PR_GET_SECCOMP) != 0;
}

}  // namespace rocproxy::sandbox
