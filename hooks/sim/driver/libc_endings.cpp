// Suggests --sim-compute when a program fails after kernels that computed nothing. This is for
// `rocproxy sim`, which becomes the program and so cannot see how it ends. The other commands can.

#include <cstdlib>

#include "base/next.h"
#include "base/notice.h"
#include "driver/driver.h"

namespace rocproxy::sim {
namespace {

bool gives_advice = false;

void advise() {
  const Driver* driver = gives_advice ? Driver::existing() : nullptr;
  if (driver != nullptr && driver->has_skipped_kernels()) {
    notice("the program failed. If it needs its kernels' results, add --sim-compute.");
  }
}

[[gnu::constructor]] void watch_exit() {
  gives_advice = std::getenv("ROCPROXY_SIM_ADVISE") != nullptr;
  const auto at_exit = [](int status, void* /*unused*/) {
    if (status != 0) advise();
  };
  if (gives_advice) on_exit(at_exit, nullptr);
}

}  // namespace
}  // namespace rocproxy::sim

// An uncaught exception ends here too.
SIM_EXPORT void abort() noexcept {
  rocproxy::sim::advise();
  SIM_NEXT(abort)();
  __builtin_unreachable();
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): it is glibc's name
SIM_EXPORT void __assert_fail(const char* claim, const char* file, unsigned line,
                              const char* function) noexcept {
  rocproxy::sim::advise();
  SIM_NEXT(__assert_fail)(claim, file, line, function);
  __builtin_unreachable();
}

// Looking a function up takes the loader's lock, which a failing program may never get.
[[gnu::constructor]] static void find_ending_functions() {
  SIM_NEXT(abort);
  SIM_NEXT(__assert_fail);
}
