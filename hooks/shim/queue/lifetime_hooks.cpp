#include <algorithm>
#include <optional>
#include <span>

#include "base/guest.h"
#include "hsa/api.h"
#include "queue/hooks.h"
#include "queue/injector.h"
#include "queue/registry.h"
#include "spool/events.h"
#include "tools/hooks.h"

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
  const auto create_real = [&](uint32_t slots) {
    return next(agent, slots, type, queue.callback(), queue.data(), private_bytes, group_bytes,
                created);
  };
  creating = true;
  tools::before_create();
  // Plugins that inject get a larger real ring, if the runtime will give one.
  const uint32_t larger = real_ring_size(agent, size, type);
  const bool is_larger = larger != size && create_real(larger) == hsa::kSuccess;
  const hsa::Status status = is_larger ? hsa::kSuccess : create_real(size);
  creating = false;
  if (status == hsa::kSuccess) {
    *created = queue.adopt(agent, *created, obstacle_on(agent), is_larger ? size : UINT32_MAX);
  }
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

// The handles of a counted queue are copies that share one ring, which the runtime keeps for
// later users. A facade for one of them would fight the others over the real write index.
hsa::Status acquire_counted(hsa::Agent agent, uint32_t type, uint32_t priority,
                            hsa::QueueErrorCallback callback, void* data, uint64_t flags,
                            hsa::Queue** acquired) {
  const hsa::Status status =
      hsa::amd_counted_queue_acquire(agent, type, priority, callback, data, flags, acquired);
  if (status == hsa::kSuccess) {
    registry::NewQueue(nullptr, nullptr)
        .adopt(agent, *acquired, "it is a counted queue, whose ring the runtime shares out");
    registry::note_priority(*acquired, priority);
  }
  return status;
}

void adopt_request(hsa::Agent agent, hsa::QueueRequest& request, registry::NewQueue& queue) {
  const bool is_remote = (request.flags & hsa::kDescriptorInDeviceMemory) != 0;
  const char* obstacle = is_remote ? "its descriptor is in device memory" : obstacle_on(agent);
  request.created = queue.adopt(agent, request.created, obstacle);
  registry::note_priority(request.created, request.priority);
}

hsa::Status create_batch(hsa::Agent agent, hsa::QueueRequest* first, uint32_t count) {
  if (creating || first == nullptr || count == 0) return hsa::amd_queue_create(agent, first, count);
  const std::span requests(first, count);
  // A request of another version may have another size, so we cannot find the created queues.
  const bool is_known = std::ranges::all_of(
      requests, [](const auto& request) { return request.version == hsa::kQueueRequestVersion; });
  const auto queues = is_known ? try_allocate<std::optional<registry::NewQueue>>(count) : nullptr;
  if (!queues) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "Queues from a call to hsa_amd_queue_create are not traced, because "
                      "rocproxy cannot read its descriptors. Upgrade rocproxy.");
    return hsa::amd_queue_create(agent, first, count);
  }

  for (uint32_t i = 0; i < count; ++i) {
    hsa::QueueRequest& request = requests[i];
    auto& queue = *std::construct_at(&queues[i]);
    if (request.engine == hsa::kCopyEngine) continue;  // it carries no AQL packets
    queue.emplace(request.callback, request.data);
    request.callback = queue->callback();
    request.data = queue->data();
    request.created = nullptr;  // a failed batch does not reach every request
  }
  creating = true;
  tools::before_create();
  const hsa::Status status = hsa::amd_queue_create(agent, first, count);
  creating = false;
  // Whatever the status: a failed batch keeps the queues that it did make.
  for (uint32_t i = 0; i < count; ++i) {
    hsa::QueueRequest& request = requests[i];
    std::optional<registry::NewQueue>& queue = queues[i];
    if (!queue) continue;
    queue->restore(request.callback, request.data);
    if (request.created != nullptr) adopt_request(agent, request, *queue);
    queue.reset();
  }
  return status;
}

template <auto& next>
hsa::Status destroy(hsa::Queue* queue) {
  return registry::remove(queue, [](hsa::Queue* real) { return next(real); });
}

}  // namespace

void hook_queue_lifetime() {
  hsa::queue_create.hook(create<hsa::queue_create>);
  hsa::soft_queue_create.hook(create_soft);
  hsa::queue_destroy.hook(destroy<hsa::queue_destroy>);
  hsa::amd_queue_create.hook(create_batch);
  hsa::amd_counted_queue_acquire.hook(acquire_counted);
  hsa::amd_counted_queue_release.hook(destroy<hsa::amd_counted_queue_release>);
  // A profiler above us answers hsa_queue_create with this call, which never reaches the hook
  // above.
  hsa::amd_queue_intercept_create.hook(create<hsa::amd_queue_intercept_create>);
}

}  // namespace rocproxy
