#include "base/clock.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

namespace rocproxy::clock {

bool detail::use_counter = false;

void choose_source() {
  const int file = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                        O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  char name[32] = {};
  detail::use_counter =
      read(file, name, sizeof name - 1) > 0 && std::strcmp(name, cpu::kCounterClockSource) == 0;
  close(file);
}

int64_t nanoseconds(clockid_t id) noexcept {
  timespec now{};
  clock_gettime(id, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

Reading read_all() {
  // The thread can be descheduled between two clocks, so try a few times and keep the quickest try.
  constexpr int kTries = 4;
  Reading best{};
  uint64_t best_width = UINT64_MAX;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const int64_t wall = nanoseconds(CLOCK_REALTIME);
    const uint64_t before = ticks();
    const int64_t boot = nanoseconds();
    const uint64_t width = ticks() - before;
    if (width < best_width) {
      best_width = width;
      best = {before + width / 2, {boot, wall}};
    }
  }
  return best;
}

}  // namespace rocproxy::clock
