// An HSA tool that lies between rocproxy and the runtime.
//
// With SHOW_DOORBELLS set, it prints each value that reaches a real queue's doorbell. With
// REFUSE=memory or REFUSE=signal, the runtime runs out of that once, just after the second queue
// is made.
#define AMD_INTERNAL_BUILD  // makes the header below include its neighbours by their own names
#include <hsa/hsa_api_trace.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace {

CoreApiTable next;
hsa_queue_t* newest = nullptr;
int queues = 0;
bool refusing = false;

hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                          void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data,
                          uint32_t scratch, uint32_t lds, hsa_queue_t** queue) {
  const hsa_status_t status =
      next.hsa_queue_create_fn(agent, size, type, callback, data, scratch, lds, queue);
  newest = *queue;
  refusing = ++queues == 2;
  return status;
}

void store(hsa_signal_t signal, hsa_signal_value_t value) {
  if (newest != nullptr && signal.handle == newest->doorbell_signal.handle) {
    std::printf("real_doorbell %" PRIu64 " %" PRId64 "\n", newest->id, value);
  }
  next.hsa_signal_store_screlease_fn(signal, value);
}

template <auto slot, typename... Arguments>
hsa_status_t refuse_once(Arguments... arguments) {
  if (std::exchange(refusing, false)) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  return (next.*slot)(arguments...);
}

}  // namespace

extern "C" bool OnLoad(HsaApiTable* table, uint64_t, uint64_t, const char* const*) {
  CoreApiTable& core = *table->core_;
  next = core;
  core.hsa_queue_create_fn = create_queue;
  if (std::getenv("SHOW_DOORBELLS") != nullptr) core.hsa_signal_store_screlease_fn = store;
  if (const char* refused = std::getenv("REFUSE"); refused == nullptr) {
    return true;
  } else if (refused == std::string_view("memory")) {
    core.hsa_memory_allocate_fn = refuse_once<&CoreApiTable::hsa_memory_allocate_fn>;
  } else {
    core.hsa_signal_create_fn = refuse_once<&CoreApiTable::hsa_signal_create_fn>;
  }
  return true;
}
