// Sends three packets to a soft queue, which it serves itself, and five to the GPU.
#include "hsa_program.h"

using namespace program;

int main() {
  const hsa_agent_t gpu = start();
  load(gpu);
  hsa_region_t region{};
  const auto first = [](hsa_region_t found, void* out) {
    *static_cast<hsa_region_t*>(out) = found;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_agent_iterate_regions(agents(HSA_DEVICE_TYPE_CPU).at(0), first, &region);
  const hsa_signal_t doorbell = make_signal(-1);
  hsa_queue_t* soft = nullptr;
  CHECK(hsa_soft_queue_create(region, 64, HSA_QUEUE_TYPE_MULTI, HSA_QUEUE_FEATURE_AGENT_DISPATCH,
                              doorbell, &soft));
  for (int i = 0; i < 3; ++i) submit(soft, barrier());
  hsa_queue_store_read_index_screlease(soft, 2);
  std::printf("doorbell %ld, header %#x, read %lu\n", hsa_signal_load_scacquire(doorbell),
              static_cast<hsa_barrier_and_packet_t*>(soft->base_address)[2].header,
              hsa_queue_load_read_index_scacquire(soft));
  CHECK(hsa_queue_destroy(soft));

  hsa_queue_t* queue = make_queue(gpu);
  for (int i = 0; i < 4; ++i) submit(queue, barrier());
  finish(queue);
}
