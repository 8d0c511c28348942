#include "hsa/api.h"
#include "queue/hooks.h"
#include "queue/registry.h"

namespace rocproxy {
namespace {

const char* obstacle_on(hsa::Agent agent) {
  uint32_t device = 0;
  hsa::agent_get_info(agent, hsa::AgentInfo::kDevice, &device);
  return device == hsa::kGpuDevice ? nullptr : "its agent is not a GPU";
}

// Set while a tool beneath us is creating a queue for us. If it turns to the patched table for an
// intercept queue, that queue is the one that we are about to wrap.
constinit thread_local bool creating = false;

template <auto& next>
hsa::Status create(hsa::Agent agent, uint32_t size, uint32_t type, hsa::QueueErrorCallback callback,
                   void* data, uint32_t private_bytes, uint32_t group_bytes, hsa::Queue** created) {
  if (creating) return next(agent, size, type, callback, data, private_bytes, group_bytes, created);
  registry::NewQueue queue(callback, data);
  creating = true;
  const hsa::Status status =
      next(agent, size, type, queue.callback(), queue.data(), private_bytes, group_bytes, created);
  creating = false;
  if (status == hsa::kSuccess) *created = queue.adopt(agent, *created, obstacle_on(agent));
  return status;
}

hsa::Status create_soft(hsa::Region region, uint32_t size, uint32_t type, uint32_t features,
                        hsa::Signal doorbell, hsa::Queue** created) {
  const hsa::Status status =
      hsa::soft_queue_create(region, size, type, features, doorbell, created);
  if (status == hsa::kSuccess) {
    registry::NewQueue(nullptr, nullptr)
        .adopt({}, *created, "it is a soft queue, which the program serves itself");
  }
  return status;
}

hsa::Status destroy(hsa::Queue* queue) {
  return registry::remove(queue, [](hsa::Queue* real) { return hsa::queue_destroy(real); });
}

}  // namespace

void hook_queue_lifetime() {
  hsa::queue_create.hook(create<hsa::queue_create>);
  hsa::soft_queue_create.hook(create_soft);
  hsa::queue_destroy.hook(destroy);
  // A profiler above us answers hsa_queue_create with this call, which never reaches the hook
  // above.
  hsa::amd_queue_intercept_create.hook(create<hsa::amd_queue_intercept_create>);
}

}  // namespace rocproxy
