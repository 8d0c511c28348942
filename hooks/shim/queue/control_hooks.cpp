#include "base/settings.h"
#include "plugins/loader.h"
#include "queue/hooks.h"
#include "queue/registry.h"
#include "queue/simple_proxy_queue.h"

namespace rocproxy {
namespace {

template <auto& next, typename... Arguments>
hsa::Status on_real_queue(hsa::Queue* queue, Arguments... arguments) {
  const SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  return next(proxy != nullptr ? proxy->real() : queue, arguments...);
}

template <auto& function>
void translate_queue_of() {
  function.hook(on_real_queue<function>);
}

hsa::Status set_priority(hsa::Queue* queue, uint32_t priority) {
  const hsa::Status status = on_real_queue<hsa::amd_queue_set_priority>(queue, priority);
  if (status == hsa::kSuccess) registry::note_priority(queue, priority);
  return status;
}

// With --timing, the program cannot turn it off.
hsa::Status set_profiling(hsa::Queue* queue, int enable) {
  const bool is_timed = settings().timing && SimpleProxyQueue::find(queue) != nullptr;
  return on_real_queue<hsa::amd_profiling_set_profiler_enabled>(queue, is_timed ? 1 : enable);
}

// Some answers are addresses through which the program would reach the real queue.
hsa::Status get_info(hsa::Queue* queue, hsa::QueueInfo what, void* answer) {
  const hsa::Status status = on_real_queue<hsa::amd_queue_get_info>(queue, what, answer);
  SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  if (status != hsa::kSuccess || proxy == nullptr) return status;
  if (void* address = proxy->address_of(what)) *static_cast<void**>(answer) = address;
  // Its entries describe the program's packets slot by slot, which plugins change and move.
  if (what == hsa::QueueInfo::kMetadataRing && plugins::are_active())
    *static_cast<void**>(answer) = nullptr;
  return status;
}

}  // namespace

void hook_queue_control() {
  translate_queue_of<hsa::queue_inactivate>();
  translate_queue_of<hsa::amd_queue_cu_set_mask>();
  translate_queue_of<hsa::amd_queue_cu_get_mask>();
  translate_queue_of<hsa::amd_queue_intercept_register>();
  translate_queue_of<hsa::amd_queue_signal_external_semaphore>();
  translate_queue_of<hsa::amd_queue_wait_external_semaphore>();
  hsa::amd_profiling_set_profiler_enabled.hook(set_profiling);
  hsa::amd_queue_set_priority.hook(set_priority);
  hsa::amd_queue_get_info.hook(get_info);
}

}  // namespace rocproxy
