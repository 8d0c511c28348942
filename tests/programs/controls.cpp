// Calls that set a queue up or ask about it, calls that fail, and packets that the GPU refuses.
#include <dlfcn.h>

#include "scenes.h"

using namespace program;

namespace {

void settings() {
  hsa_queue_t* queue = queue_for("settings");
  const uint32_t mask = 0b0101'0011;
  uint32_t read_back = 0;
  say("priority", hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
  say("bad_priority", hsa_amd_queue_set_priority(queue, static_cast<hsa_amd_queue_priority_t>(3)));
  say("mask", hsa_amd_queue_cu_set_mask(queue, 32, &mask));
  say("bad_mask", hsa_amd_queue_cu_set_mask(queue, 31, &mask));
  const hsa_status_t status = hsa_amd_queue_cu_get_mask(queue, 32, &read_back);
  say("mask_read_back", status, read_back);
  say("fields", queue->type, queue->features, queue->size);

  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  const hsa_signal_t done = make_signal();
  submit(queue, numbered(0, done));
  wait_for_zero(done);
  hsa_amd_profiling_dispatch_time_t time{};
  CHECK(hsa_amd_profiling_get_dispatch_time(gpu, done, &time));
  say("profiled", time.start < time.end);

  // From ROCm 6.2. Attribute 0 is the queue's agent.
  using GetInfo = hsa_status_t (*)(hsa_queue_t*, int, void*);
  if (const auto info = reinterpret_cast<GetInfo>(dlsym(RTLD_DEFAULT, "hsa_amd_queue_get_info"))) {
    hsa_agent_t owner{};
    CHECK(info(queue, 0, &owner));
    say("info", owner.handle == gpu.handle, info(queue, 999, &owner));
  }
  say("inactivate", hsa_queue_inactivate(queue));
  say("destroy", hsa_queue_destroy(queue));
}

void failing_calls() {
  hsa_queue_t* queue = nullptr;
  const auto create = [&](hsa_agent_t agent, uint32_t size, uint32_t type, hsa_queue_t** result) {
    const hsa_status_t status = hsa_queue_create(agent, size, type, nullptr, nullptr, 0, 0, result);
    say("refused", status, queue == nullptr);
  };
  create(gpu, 0, HSA_QUEUE_TYPE_MULTI, &queue);
  create(gpu, 100, HSA_QUEUE_TYPE_MULTI, &queue);
  create(gpu, 1U << 30, HSA_QUEUE_TYPE_MULTI, &queue);
  create(gpu, 64, 9, &queue);
  create({}, 64, HSA_QUEUE_TYPE_MULTI, &queue);
  create(agents(HSA_DEVICE_TYPE_CPU).at(0), 64, HSA_QUEUE_TYPE_MULTI, &queue);
  create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr);
  say("no_queue", hsa_queue_destroy(nullptr), hsa_queue_inactivate(nullptr),
      hsa_amd_queue_set_priority(nullptr, HSA_AMD_QUEUE_PRIORITY_LOW));
  // A failed create must not use up one of the tracer's 1,024 places.
  for (int attempt = 0; attempt < 1100; ++attempt) {
    hsa_queue_create(gpu, 100, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue);
  }
}

struct Failure {
  hsa_signal_t reported = make_signal();
  hsa_status_t status{};
  hsa_queue_t* source = nullptr;
};

void bad_packet(const std::string& scene, uint64_t first_word) {
  const auto on_error = [](hsa_status_t status, hsa_queue_t* source, void* data) {
    auto& failure = *static_cast<Failure*>(data);
    failure.status = status;
    failure.source = source;
    hsa_signal_store_screlease(failure.reported, 0);
  };
  Failure failure;
  hsa_queue_t* queue = nullptr;
  CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, on_error, &failure, 0, 0, &queue));
  finish(named(scene, queue));
  const uint64_t packet[8] = {first_word, 11, 12, 13, 14, 15, 16, 0};
  submit(queue, packet);
  wait_for_zero(failure.reported);
  say(scene, failure.status, failure.source == queue);
}

}  // namespace

int main() {
  start_scenes();
  settings();
  failing_calls();
  bad_packet("unknown_type", 42);
  bad_packet("unknown_format", 77 << 16 | HSA_PACKET_TYPE_VENDOR_SPECIFIC);
}
