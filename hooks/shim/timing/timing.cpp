#include "timing/timing.h"

#include "hsa/api.h"
#include "timing/gpu_clock.h"
#include "timing/program_signals.h"

namespace rocproxy::timing {
namespace {

hsa::Status keep_profiling_copies(bool /*enable*/) {
  return hsa::amd_profiling_async_copy_enable(true);
}

}  // namespace

void hook() {
  calibrate();
  program_signals::hook();
  hsa::amd_profiling_async_copy_enable(true);
  hsa::amd_profiling_async_copy_enable.hook(keep_profiling_copies);
}

}  // namespace rocproxy::timing
