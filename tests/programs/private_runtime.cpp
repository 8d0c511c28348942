// Loads the runtime at argv[1] as a wheel does, with RTLD_LOCAL, and calls it only through dlsym.
// Sends 200 barriers through a ring of 64, then prints the copies of the runtime that are mapped.
#include <dlfcn.h>
#include <link.h>

#include "hsa_program.h"

#define PRIVATE(name) reinterpret_cast<decltype(&name)>(dlsym(runtime, #name))

namespace {

void* runtime;

hsa_status_t keep_gpu(hsa_agent_t agent, void* gpu) {
  hsa_device_type_t type{};
  CHECK(PRIVATE(hsa_agent_get_info)(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_GPU) *static_cast<hsa_agent_t*>(gpu) = agent;
  return HSA_STATUS_SUCCESS;
}

void send_and_wait(hsa_queue_t* queue, hsa_signal_t done) {
  PRIVATE(hsa_signal_store_relaxed)(done, 1);
  const uint64_t index = PRIVATE(hsa_queue_add_write_index_relaxed)(queue, 1);
  auto& slot = static_cast<hsa_barrier_and_packet_t*>(queue->base_address)[index % queue->size];
  auto packet = program::barrier(done);
  const uint16_t header = packet.header;
  packet.header = HSA_PACKET_TYPE_INVALID;
  slot = packet;
  // Release: pairs with the consumer's acquire of the header, which must then find the body.
  __atomic_store_n(&slot.header, header, __ATOMIC_RELEASE);
  PRIVATE(hsa_signal_store_screlease)(queue->doorbell_signal, index);
  const auto wait = PRIVATE(hsa_signal_wait_scacquire);
  while (wait(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) != 0) {
  }
}

int print_if_runtime(dl_phdr_info* library, size_t, void*) {
  if (std::strstr(library->dlpi_name, "libhsa-runtime64")) std::puts(library->dlpi_name);
  return 0;
}

}  // namespace

int main(int, char** argv) {
  runtime = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (!runtime) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  hsa_agent_t gpu{};
  hsa_queue_t* queue = nullptr;
  hsa_signal_t done{};
  CHECK(PRIVATE(hsa_init)());
  CHECK(PRIVATE(hsa_iterate_agents)(keep_gpu, &gpu));
  CHECK(PRIVATE(hsa_signal_create)(0, 0, nullptr, &done));
  const auto create = PRIVATE(hsa_queue_create);
  CHECK(create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  for (int packet = 0; packet < 200; ++packet) send_and_wait(queue, done);
  dl_iterate_phdr(print_if_runtime, nullptr);
}
