#include "base/notice.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <functional>
#include <string_view>

namespace rocproxy::sim {
namespace {

// Takes no lock, so that a fork cannot leave one held. After 64 different lines all are dropped.
bool is_new(std::string_view line) {
  static std::array<std::atomic<size_t>, 64> hashes;
  const size_t hash = std::hash<std::string_view>{}(line) | 1;
  for (auto& slot : hashes) {
    size_t found = 0;
    // Relaxed: races only with itself, and the hash is all that the slot tells.
    if (slot.compare_exchange_strong(found, hash, std::memory_order_relaxed)) return true;
    if (found == hash) return false;
  }
  return false;
}

}  // namespace

void notice(const char* format, ...) {
  std::array<char, 1024> line{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line.data(), line.size(), format, arguments);
  va_end(arguments);
  if (is_new(line.data())) dprintf(STDERR_FILENO, "rocproxy: simulated GPU: %s\n", line.data());
}

}  // namespace rocproxy::sim
