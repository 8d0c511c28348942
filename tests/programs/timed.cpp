// timed SLEEP_KERNEL: the ways in which programs use completion signals, each on its own queue.
#include <ctime>

#include "scenes.h"

using namespace program;

namespace {

uint64_t sleeper;

int64_t now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void reused_at_once() {
  hsa_queue_t* queue = queue_for("reused");
  // Timing must outlast this, and the program's own readings must stay right.
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  const hsa_signal_t done = make_signal();
  for (int i = 0; i < 6; ++i) {
    hsa_signal_silent_store_relaxed(done, 1);
    const int64_t before = now();
    submit(queue, dispatch(sleeper, i % 2 == 0 ? 1'000 : 10'000, done));
    wait_for_zero(done);
    const int64_t after = now();
    hsa_amd_profiling_dispatch_time_t own{};
    CHECK(hsa_amd_profiling_get_dispatch_time(gpu, done, &own));
    say("reused", before, after, own.end - own.start);
  }
}

void destroyed_at_once() {
  hsa_queue_t* queue = queue_for("destroyed");
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
  for (int i = 0; i < 200; ++i) {
    const hsa_signal_t done = make_signal();
    submit(queue, dispatch(sleeper, 1 + i % 7, done));
    wait_for_zero(done);
    CHECK(hsa_signal_destroy(done));
  }
}

// 50 packets share a signal while a barrier holds them. Afterwards it is used alone.
void counting() {
  hsa_queue_t* queue = queue_for("counting");
  const hsa_signal_t gate = make_signal(), done = make_signal(50);
  submit(queue, barrier({}, gate));
  for (int i = 0; i < 50; ++i) submit(queue, dispatch(sleeper, 1 + i, done));
  hsa_signal_store_screlease(gate, 0);
  finish(queue);
  say("counting", hsa_signal_load_scacquire(done));
  hsa_signal_store_relaxed(done, 1);
  submit(queue, dispatch(sleeper, 300, done));
  wait_for_zero(done);
}

// With nothing to hold them, some packets finish before the next one takes the signal.
void counting_freely() {
  hsa_queue_t* queue = queue_for("counting_freely");
  const hsa_signal_t done = make_signal(500);
  for (int i = 0; i < 500; ++i) submit(queue, dispatch(sleeper, 1 + i % 11, done));
  finish(queue);
  say("counting_freely", hsa_signal_load_scacquire(done));
}

void* allocate(hsa_agent_t agent, size_t bytes) {
  hsa_amd_memory_pool_t pool{};
  const auto first = [](hsa_amd_memory_pool_t found, void* out) {
    *static_cast<hsa_amd_memory_pool_t*>(out) = found;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(agent, first, &pool);
  void* memory = nullptr;
  CHECK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &memory));
  CHECK(hsa_amd_agents_allow_access(1, &gpu, nullptr, memory));
  return memory;
}

// The copies are told apart by their sizes.
void copies() {
  const hsa_agent_t cpu = agents(HSA_DEVICE_TYPE_CPU).at(0);
  auto* host = static_cast<char*>(allocate(cpu, 1 << 16));
  auto* device = static_cast<char*>(allocate(gpu, 1 << 16));
  hsa_queue_t* queue = queue_for("copies");
  const hsa_signal_t gate = make_signal(), done = make_signal();
  const auto upload = [&](size_t bytes, uint32_t waits = 0) {
    CHECK(hsa_amd_memory_async_copy(device, gpu, host, cpu, bytes, waits, waits ? &gate : nullptr,
                                    done));
  };
  const auto timed = [&](size_t bytes, auto copy) {
    hsa_signal_store_relaxed(done, 1);
    const int64_t before = now();
    copy(bytes);
    wait_for_zero(done);
    say("copy", bytes, before, now());
  };

  upload(0);  // succeeds, and never signals
  timed(100, upload);
  CHECK(hsa_amd_profiling_async_copy_enable(false));
  timed(200, upload);
  timed(300, [&](size_t bytes) {  // a kernel of the runtime's does this one
    CHECK(hsa_amd_memory_async_copy(device + 4096, gpu, device, gpu, bytes, 0, nullptr, done));
  });
  hsa_signal_store_relaxed(done, 1);
  submit(queue, dispatch(sleeper, 50, done));
  wait_for_zero(done);

  hsa_signal_store_relaxed(done, 2);
  upload(400, 1);
  submit(queue, barrier(done, gate));
  hsa_signal_store_screlease(gate, 0);
  wait_for_zero(done);
  timed(500, upload);
}

// Where kernels overlap, the short ones lap the pool of signals while the long one holds its own.
void long_then_short() {
  hsa_queue_t* queue = queue_for("lapped");
  submit(queue, dispatch(sleeper, 300'000));
  for (int i = 0; i < 3000; ++i) submit(queue, dispatch(sleeper, 1 + i % 3));
  finish(queue);
}

void abandoned() {
  hsa_queue_t* queue = queue_for("abandoned");
  submit(queue, dispatch(sleeper, 20));
  finish(queue);
  submit(queue, barrier({}, make_signal()));
  submit(queue, dispatch(sleeper, 20));
  CHECK(hsa_queue_destroy(queue));
}

}  // namespace

int main(int, char** argv) {
  start_scenes();
  sleeper = kernel_object(load(gpu, argv[1]), gpu, "rocproxy_sleep");
  reused_at_once();
  destroyed_at_once();
  counting();
  counting_freely();
  copies();
  long_then_short();
  abandoned();
}
