// Queues and copies that wait for a long time, with or without hope. Its argument names the scene.

#include <thread>

#include "scenes.h"

using namespace program;

namespace {

constexpr int kSteps = 50;
constexpr useconds_t kStep = 100'000;

void copy(hsa_signal_t done, hsa_signal_t after) {
  static char* const bytes = [] {
    const auto pick = [](hsa_region_t region, void* memory) {
      uint32_t flags = 0;
      hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
      if ((flags & HSA_REGION_GLOBAL_FLAG_KERNARG) == 0) return HSA_STATUS_SUCCESS;
      return hsa_memory_allocate(region, 8192, static_cast<void**>(memory));
    };
    void* memory = nullptr;
    CHECK(hsa_agent_iterate_regions(gpu, pick, &memory));
    return static_cast<char*>(memory);
  }();
  const hsa_agent_t cpu = agents(HSA_DEVICE_TYPE_CPU).at(0);
  CHECK(hsa_amd_memory_async_copy(bytes, gpu, bytes + 4096, cpu, 4096, 1, &after, done));
}

void beat() {
  for (hsa_queue_t* queue = make_queue(gpu);; usleep(kStep)) finish(queue);
}

// The queue waits for a signal that nobody sets.
void stick(hsa_queue_t* queue) {
  submit(queue, barrier({}, make_signal()));
  finish(queue);
}

// Two backlogs go on step by step, one of packets and one of copies. A queue waits for the first
// through another queue and a copy, and one waits for a copy in the middle of the second.
void chains() {
  std::vector<hsa_signal_t> gates;
  hsa_queue_t* backlog = make_queue(gpu);
  for (int step = 0; step < kSteps; ++step) {
    submit(backlog, barrier({}, gates.emplace_back(make_signal())));
  }
  const hsa_signal_t worked = make_signal(), passed = make_signal(), copied = make_signal();
  submit(backlog, barrier(worked));
  submit(make_queue(gpu), barrier(passed, worked));

  std::vector<hsa_signal_t> copy_gates;
  const hsa_signal_t middle = make_signal(), last = make_signal();
  for (int step = 0; step < kSteps; ++step) {
    copy_gates.push_back(make_signal());
    for (int part = 0; part < 4; ++part) copy(make_signal(), copy_gates.back());
  }
  copy(middle, copy_gates.back());
  for (int part = 0; part < 200; ++part) copy(make_signal(), copy_gates.back());
  copy(copied, passed);
  hsa_queue_t* after_copies = make_queue(gpu);
  submit(after_copies, barrier({}, middle));
  submit(make_queue(gpu), barrier(last, copied));

  std::thread opener([&] {
    for (int step = 0; step < kSteps; ++step) {
      usleep(kStep);
      hsa_signal_store_screlease(gates[step], 0);
      hsa_signal_store_screlease(copy_gates[step], 0);
    }
  });
  wait_for_zero(last);
  finish(after_copies);
  opener.join();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  start_scenes();
  const std::string scene = arguments[1];
  if (scene == "chains") chains();
  if (scene == "beat") beat();
  if (scene == "stuck") stick(make_queue(gpu));
  if (scene == "stuck_copy") {
    std::thread(beat).detach();
    const hsa_signal_t done = make_signal();
    copy(done, make_signal());
    wait_for_zero(done);
  }
  if (scene == "silent") {  // until a line comes
    finish(make_queue(gpu));
    std::getchar();
  }
}
