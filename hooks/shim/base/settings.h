// What the launcher asked for. It is read before main, as the program may change its environment.
#pragma once

#include <climits>
#include <cstdint>

namespace rocproxy {

inline constexpr uint32_t kMaxPlugins = 8;

struct Settings {
  char spool_folder[PATH_MAX];  // empty when nobody is tracing
  char kept_variables[2048];    // prefixes, separated by colons
  uint64_t spool_limit;         // bytes
  // The window to record, in nanoseconds of CLOCK_BOOTTIME. An end that is 0 is open.
  uint64_t record_from;
  uint64_t record_until;
  // With a name or a path here, only that range's steps from `first_step` and below `end_step`.
  char step_range[4097];
  uint64_t first_step;
  uint64_t end_step;
  bool calls;
  bool timing;
  bool stacks;
  bool line_tables;
  bool shmem_api;
  bool shmem;
  char plugins[kMaxPlugins * PATH_MAX];  // paths, one on each line
};

const Settings& settings();

inline bool is_tracing() { return settings().spool_folder[0] != '\0'; }

}  // namespace rocproxy
