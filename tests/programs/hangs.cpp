// Leaves queues stuck in every way that `rocproxy status` explains, or behaves well in ways that
// could be mistaken for a hang. Its argument names the scene.

#include <sys/mman.h>

#include "scenes.h"

using namespace program;

namespace {

hsa_signal_t named_signal(const std::string& name, hsa_signal_value_t value = 1) {
  const hsa_signal_t signal = make_signal(value);
  say("signal:" + name, signal.handle);
  return signal;
}

void copy(hsa_signal_t done, hsa_signal_t after) {
  hsa_region_t region{};
  const auto pick = [](hsa_region_t candidate, void* chosen) {
    uint32_t flags = 0;
    hsa_region_get_info(candidate, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
    if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) *static_cast<hsa_region_t*>(chosen) = candidate;
    return HSA_STATUS_SUCCESS;
  };
  CHECK(hsa_agent_iterate_regions(gpu, pick, &region));
  char* bytes = nullptr;
  CHECK(hsa_memory_allocate(region, 8192, reinterpret_cast<void**>(&bytes)));
  const hsa_agent_t cpu = agents(HSA_DEVICE_TYPE_CPU).at(0);
  CHECK(hsa_amd_memory_async_copy(bytes, gpu, bytes + 4096, cpu, 4096, 1, &after, done));
}

// A finished packet whose signal is up again.
void reset(hsa_queue_t* queue, hsa_signal_t done) {
  submit(queue, barrier(done));
  wait_for_zero(done);
  hsa_signal_store_screlease(done, 1);
}

void stuck() {
  const hsa_signal_t gate = named_signal("gate");
  reset(queue_for("reset"), gate);
  hsa_queue_t* host = queue_for("host");
  send_each(host, 3);
  finish(host);
  submit(host, barrier({}, gate));

  const hsa_signal_t first = named_signal("first");
  const hsa_signal_t second = named_signal("second");
  hsa_queue_t* left = queue_for("left");
  hsa_queue_t* right = named("right", make_queue(agents(HSA_DEVICE_TYPE_GPU).at(1)));
  submit(left, barrier({}, second));
  submit(left, dispatch(kernel, 64, first));
  submit(right, barrier(second, first));
  submit(queue_for("bystander"), barrier({}, first));

  auto either = barrier(named_signal("either"), gate);
  either.header = HSA_PACKET_TYPE_BARRIER_OR;
  either.dep_signal[1] = either.completion_signal;
  submit(queue_for("either"), either);

  const hsa_signal_t copied = named_signal("copied");
  copy(copied, gate);
  submit(queue_for("copy"), barrier({}, copied));

  hsa_queue_t* full = queue_for("full");
  submit(full, barrier({}, gate));
  send_each(full, full->size - 1);
  reserve(full, 1);

  hsa_queue_t* unfilled = queue_for("unfilled");
  finish(unfilled);
  reserve(unfilled, 1);
  send_each(unfilled, 2);

  // Where a dispatch keeps its spare word, an extended one names a signal. This one is unmapped.
  hsa_queue_t* wild = queue_for("wild");
  auto packet = dispatch(kernel);
  packet.reserved2 = reinterpret_cast<uintptr_t>(
      mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  submit(wild, packet);
  finish(wild);
}

// Idle with its signal up, then slow behind a barrier that waits all the while.
void healthy() {
  hsa_queue_t* worker = queue_for("worker");
  const hsa_signal_t done = make_signal();
  submit(worker, dispatch(kernel, 64, done));
  while (hsa_signal_load_scacquire(done) != 0) usleep(10);
  hsa_signal_store_screlease(done, 1);
  usleep(2'500'000);
  hsa_queue_t* waiter = queue_for("waiter");
  submit(waiter, barrier({}, done));
  for (int step = 0; step < 10; ++step) {
    usleep(300'000);
    finish(worker);
  }
  submit(worker, barrier(done));
  finish(waiter);
}

// Hangs until a line comes, twice.
void twice() {
  hsa_queue_t* queue = queue_for("twice");
  for (int round = 0; round < 2; ++round) {
    const hsa_signal_t gate = make_signal();
    submit(queue, barrier({}, gate));
    std::getchar();
    hsa_signal_store_screlease(gate, 0);
  }
  finish(queue);
}

// Ten kernels in a row, each with a signal. With `bad`, the seventh stops the queue.
void ten(bool bad, bool handled) {
  const auto on_error = [](hsa_status_t, hsa_queue_t*, void*) { std::abort(); };
  hsa_queue_t* queue = nullptr;
  CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, handled ? +on_error : nullptr, nullptr,
                         UINT32_MAX, UINT32_MAX, &queue));
  const uint64_t first = reserve(queue, 10);
  hsa_signal_t last{};
  for (uint64_t index = first + 10; index-- > first;) {
    auto packet = dispatch(kernel, 64, make_signal());
    packet.header |= 1U << HSA_PACKET_HEADER_BARRIER;
    if (bad && index == 6) packet.setup = 0;
    if (index == 9) last = packet.completion_signal;
    publish(queue, index, packet);
  }
  ring(queue, first + 9);
  wait_for_zero(last);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  start_scenes();
  const std::string scene = arguments[1];
  if (scene == "stuck") {
    stuck();
    say("ready");
    while (std::getchar() != EOF) {
    }
    _exit(0);
  }
  if (scene == "healthy") healthy();
  if (scene == "twice") twice();
  if (scene == "fault") ten(false, false);
  if (scene == "handled") ten(true, true);
  if (scene == "unhandled") ten(true, false);
  if (scene == "endless") {
    const hsa_signal_t done = make_signal();
    submit(queue_for("endless"), dispatch(kernel, 64, done));
    wait_for_zero(done);
  }
}
