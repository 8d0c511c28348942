// sim_eager [stuck]: prints what has finished at the moment when each submitting call returns.
#include <atomic>

#include "scenes.h"

using namespace program;

namespace {

int64_t value_of(hsa_signal_t signal) { return hsa_signal_load_scacquire(signal); }

void on_zero(hsa_signal_t signal, hsa_amd_signal_handler handler, void* argument) {
  CHECK(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_EQ, 0, handler, argument));
}

void kernels_on_threads() {
  std::atomic<int64_t> unfinished = 0;
  on_threads(3, [&](int) {
    hsa_queue_t* queue = make_queue(gpu, 128);
    for (int i = 0; i < 10; ++i) {
      const hsa_signal_t done = make_signal();
      submit(queue, dispatch(kernel, 64, done));
      unfinished += value_of(done);
    }
  });
  say("kernels", unfinished.load());
}

void scratch(hsa_queue_t* queue) {
  auto packet = dispatch(kernel, 64, make_signal());
  packet.private_segment_size = 256;
  submit(queue, packet);
  say("scratch", value_of(packet.completion_signal));
}

void copy() {
  constexpr size_t kBytes = 16 << 20;
  const hsa_agent_t cpu = agents(HSA_DEVICE_TYPE_CPU).at(0);
  std::vector<char> from(kBytes, 7), to(kBytes);
  void *source = nullptr, *destination = nullptr;
  CHECK(hsa_amd_memory_lock(from.data(), kBytes, &gpu, 1, &source));
  CHECK(hsa_amd_memory_lock(to.data(), kBytes, &gpu, 1, &destination));
  const hsa_signal_t done = make_signal();
  CHECK(hsa_amd_memory_async_copy(destination, gpu, source, cpu, kBytes, 0, nullptr, done));
  say("copy", value_of(done), to.back());
  CHECK(hsa_amd_memory_unlock(from.data()));
  CHECK(hsa_amd_memory_unlock(to.data()));
}

void barrier_on_the_host(hsa_queue_t* queue) {
  const hsa_signal_t gate = make_signal(), done = make_signal();
  submit(queue, barrier({}, gate));
  submit(queue, dispatch(kernel, 64, done));
  const int64_t before = value_of(done);
  hsa_signal_store_screlease(gate, 0);
  say("barrier", before, value_of(done));
}

// As HIP runs a host callback: a handler opens the barrier that holds up the queue.
void callback(hsa_queue_t* queue) {
  static hsa_signal_t gate = make_signal();
  const hsa_signal_t reached = make_signal(), done = make_signal();
  const auto open_late = [](hsa_signal_value_t, void*) {
    usleep(20'000);
    hsa_signal_subtract_relaxed(gate, 1);
    return false;
  };
  on_zero(reached, open_late, nullptr);
  submit(queue, barrier(reached));
  submit(queue, barrier(done, gate));
  say("callback", value_of(done));
}

void callback_that_waits_for_the_program(hsa_queue_t* queue) {
  static std::atomic<bool> released = false;
  const auto wait = [](hsa_signal_value_t, void*) {
    while (!released) usleep(1000);
    return false;
  };
  const hsa_signal_t reached = make_signal(), done = make_signal(100);
  on_zero(reached, wait, nullptr);
  submit(queue, barrier(reached));
  for (int i = 0; i < 100; ++i) submit(queue, dispatch(kernel, 64, done));
  say("stuck", value_of(done));
  released = true;
}

}  // namespace

int main(int argc, char** /*argv*/) {
  start_scenes();
  hsa_queue_t* queue = make_queue(gpu);
  if (argc > 1) {
    callback_that_waits_for_the_program(queue);
    return 0;
  }
  kernels_on_threads();
  scratch(queue);
  copy();
  barrier_on_the_host(queue);
  callback(queue);
}
