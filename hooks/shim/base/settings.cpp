#include "base/settings.h"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <span>

#include "base/guest.h"

namespace rocproxy {
namespace {

constexpr uint64_t kDefaultSpoolLimit = uint64_t{1} << 40;

Settings current;

void read_text(const char* name, std::span<char> into) {
  const char* value = std::getenv(name);
  if (value != nullptr) std::snprintf(into.data(), into.size(), "%s", value);
}

uint64_t read_number(const char* name, uint64_t fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::strtoull(value, nullptr, 10) : fallback;
}

void read_settings() {
  const PreserveErrno preserve_errno;
  read_text("ROCPROXY_SPOOL", current.spool_folder);
  read_text("ROCPROXY_KEEP_ENV", current.kept_variables);
  read_text("ROCPROXY_PLUGINS", current.plugins);
  current.spool_limit = read_number("ROCPROXY_SPOOL_LIMIT", kDefaultSpoolLimit);
  current.calls = read_number("ROCPROXY_CALLS", 1) != 0;
  current.stacks = read_number("ROCPROXY_STACKS", 0) != 0;
  current.line_tables = read_number("ROCPROXY_LINE_TABLES", 0) != 0;
  current.shmem_api = read_number("ROCPROXY_SHMEM_API", 0) != 0;
  current.shmem = read_number("ROCPROXY_SHMEM", 1) != 0;
  current.record_from = read_number("ROCPROXY_RECORD_FROM", 0);
  current.record_until = read_number("ROCPROXY_RECORD_UNTIL", 0);
  read_text("ROCPROXY_RANGE", current.step_range);
  current.first_step = read_number("ROCPROXY_FIRST_STEP", 0);
  current.end_step = read_number("ROCPROXY_END_STEP", UINT64_MAX);
  current.timing = read_number("ROCPROXY_TIMING", 0) != 0;
}

// Another library's constructor may start the runtime before this one runs.
[[gnu::constructor]] void read_before_main() { settings(); }

}  // namespace

const Settings& settings() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_settings);
  return current;
}

}  // namespace rocproxy
