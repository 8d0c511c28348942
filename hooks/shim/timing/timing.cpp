#include "timing/timing.h"

#include "hsa/api.h"
#include "queue/simple_proxy_queue.h"
#include "timing/gpu_clock.h"
#include "timing/program_signals.h"

namespace rocproxy::timing {
namespace {

hsa::Status keep_profiling_queue(hsa::Queue* queue, int enable) {
  const SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  return proxy != nullptr ? hsa::amd_profiling_set_profiler_enabled(proxy->real(), 1)
                          : hsa::amd_profiling_set_profiler_enabled(queue, enable);
}

hsa::Status keep_profiling_copies(bool /*enable*/) {
  return hsa::amd_profiling_async_copy_enable(true);
}

}  // namespace

void hook() {
  calibrate();
  program_signals::hook();
  hsa::amd_profiling_async_copy_enable(true);
  hsa::amd_profiling_async_copy_enable.hook(keep_profiling_copies);
  hsa::amd_profiling_set_profiler_enabled.hook(keep_profiling_queue);
}

}  // namespace rocproxy::timing
