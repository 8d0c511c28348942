// `ulimit -f`, which also holds for the nameless files behind the simulated devices.
#pragma once

#include <sys/resource.h>

#include <cstdint>

#include "base/notice.h"

namespace rocproxy::sim {

// Whether a file may grow to this size. Trying one that may not would send the program SIGXFSZ.
inline bool fits_file_limit(uint64_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur) return true;
  notice("its memory and its log are files, and `ulimit -f` is too low for them. Raise it.");
  return false;
}

}  // namespace rocproxy::sim
