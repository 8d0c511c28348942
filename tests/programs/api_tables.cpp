// api_tables RIVAL_TOOL ROOT_MAJOR AMD_MAJOR AMD_BYTES [SCENARIO]
//
// Hands the shim the API tables of a ROCm that is not installed, and prints the slots of the AMD
// table that it patched. The core table, which never changed, is the running runtime's own.
//
// No installed runtime has hsa_amd_queue_create or counted queues. The stand-ins below make real
// queues, in the way that AMD's development branch describes.
#include "api_tables.h"

#include <hsa/amd_hsa_queue.h>

#include <atomic>

using namespace program;

namespace {

using Callback = void (*)(hsa_status_t, hsa_queue_t*, void*);
struct Request {
  uint16_t version = 1, flags = 0;
  uint8_t engine = 0;
  uint32_t ring_bytes = 64 * 64, priority = HSA_AMD_QUEUE_PRIORITY_NORMAL;
  Callback callback = nullptr;
  void* data = nullptr;
  hsa_queue_t* created = nullptr;
  uint8_t rest[56] = {};
};

decltype(&hsa_queue_create) runtime_create;
hsa_queue_t copy_queue;

hsa_status_t create_batch(hsa_agent_t gpu, Request* requests, uint32_t count) {
  for (Request* request = requests; request < requests + count; ++request) {
    if (request->engine == 1) {
      request->created = &copy_queue;
    } else if (const hsa_status_t status =
                   runtime_create(gpu, request->ring_bytes / 64, HSA_QUEUE_TYPE_MULTI,
                                  request->callback, request->data, 0, 0, &request->created)) {
      return status;
    }
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t acquire(hsa_agent_t gpu, uint32_t type, uint32_t, Callback, void*, uint64_t,
                     hsa_queue_t** handle) {
  struct Shared {
    amd_queue_t descriptor;
    void* runtime_object;
  };
  static hsa_queue_t* queue;
  if (queue == nullptr) CHECK(runtime_create(gpu, 64, type, nullptr, nullptr, 0, 0, &queue));
  *handle = &(new Shared(*reinterpret_cast<Shared*>(queue)))->descriptor.hsa_queue;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t release(hsa_queue_t*) { return HSA_STATUS_SUCCESS; }

void send(hsa_queue_t* queue, int barriers) {
  for (int i = 1; i < barriers; ++i) submit(queue, barrier());
  finish(queue);
}

std::atomic<hsa_queue_t*> failed_queue;
void on_error(hsa_status_t, hsa_queue_t* source, void* data) {
  if (data == &failed_queue) failed_queue = source;
}

void run_scenario(const std::string& name, hsa_agent_t gpu, Table* amd) {
  const auto create = reinterpret_cast<decltype(&create_batch)>(amd->slots[kQueueCreate]);
  if (name == "batch") {
    Request requests[] = {{.priority = HSA_AMD_QUEUE_PRIORITY_HIGH},
                          {.engine = 1},
                          {.flags = 1, .callback = on_error, .data = &failed_queue},
                          {.ring_bytes = 100 * 64},
                          {}};
    std::printf("status %#x\n", create(gpu, requests, 5));
    std::printf("callback kept %d\n",
                requests[2].callback == on_error && requests[2].data == &failed_queue);
    std::printf("others %d\n",
                requests[1].created == &copy_queue && !requests[3].created && !requests[4].created);
    send(requests[0].created, 200);
    send(requests[2].created, 3);
    auto bad = barrier();
    bad.header = 0x7f;
    submit(requests[2].created, bad);
    while (failed_queue == nullptr) sched_yield();
    std::printf("error from own queue %d\n", failed_queue == requests[2].created);
    CHECK(hsa_queue_destroy(requests[0].created));
  } else if (name == "counted") {
    hsa_queue_t* handles[2];
    for (hsa_queue_t*& handle : handles) {
      CHECK(reinterpret_cast<decltype(&acquire)>(amd->slots[kCountedAcquire])(
          gpu, HSA_QUEUE_TYPE_MULTI, HSA_AMD_QUEUE_PRIORITY_NORMAL, nullptr, nullptr, 0, &handle));
    }
    for (hsa_queue_t* handle : handles) {
      send(handle, 100);
      CHECK(reinterpret_cast<decltype(&release)>(amd->slots[kCountedRelease])(handle));
    }
  } else {
    Request request{.version = uint16_t(name == "version2" ? 2 : 1),
                    .flags = uint16_t(name == "remote" ? 2 : 0)};
    CHECK(create(gpu, &request, 1));
    send(request.created, 200);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const LateShim shim(argv[1]);
  const hsa_agent_t gpu = agents(HSA_DEVICE_TYPE_GPU).at(0);
  load(gpu);
  runtime_create = reinterpret_cast<decltype(runtime_create)>(shim.core->slots[7]);

  Table* amd = make_table(std::atoi(argv[3]), std::atoi(argv[4]));
  std::vector<void*> before((amd->bytes - sizeof(Table)) / sizeof(void*), (void*)refuse);
  if (before.size() > kQueueCreate) {
    before[kCountedAcquire] = (void*)acquire;
    before[kCountedRelease] = (void*)release;
    before[kQueueCreate] = (void*)create_batch;
  }
  std::copy(before.begin(), before.end(), amd->slots);

  Root root{uint32_t(std::atoi(argv[2])), sizeof root, 0, 0, shim.core, amd};
  shim.on_load(&root, root.major, 0, nullptr);
  std::printf("patched");
  for (size_t slot = 0; slot < before.size(); ++slot) {
    if (amd->slots[slot] != before[slot]) std::printf(" %zu", slot);
  }
  std::printf("\n");

  if (argc > 5 && std::string(argv[5]) != "second_runtime") {
    run_scenario(argv[5], gpu, amd);
    return 0;
  }
  Root second = root;
  if (argc > 5) shim.on_load(&second, root.major, 0, nullptr);
  send(make_queue(gpu), 200);
}
