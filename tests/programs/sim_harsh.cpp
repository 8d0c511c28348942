// Scenes that tell the simulator's modes apart, whatever the machine's load. The first argument
// names one.
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include <map>

#include "hsa_program.h"

using namespace program;

namespace {

constexpr uint16_t kBarrierBit = 1U << HSA_PACKET_HEADER_BARRIER;

hsa_agent_t gpu;
uint64_t kernel;

// Returns once the GPU has looked at every queue.
void let_gpu_look() {
  static hsa_queue_t* other = make_queue(gpu);
  finish(other);
  finish(other);
}

// Changes a packet's grid from 1 to 2 after publishing it, and only then rings the doorbell.
void changes_its_mind() {
  hsa_queue_t* queue = make_queue(gpu);
  const hsa_signal_t gate = make_signal();
  publish(queue, hsa_queue_add_write_index_screlease(queue, 1), barrier({}, gate));
  publish(queue, hsa_queue_add_write_index_screlease(queue, 1), dispatch(kernel, 1));
  let_gpu_look();
  static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address)[1].grid_size_x = 2;
  hsa_signal_store_screlease(gate, 0);
  finish(queue);
}

// For kernels that never end. Prints the read index, then the signals of three kernels, of a packet
// without the barrier bit, and of one with it.
void overtakes() {
  hsa_queue_t* queue = make_queue(gpu);
  const hsa_signal_t kernels = make_signal(3);
  const hsa_signal_t loose = make_signal();
  const hsa_signal_t strict = make_signal();
  for (int i = 0; i < 3; ++i) submit(queue, dispatch(kernel, 64, kernels));
  auto packet = barrier(loose);
  packet.header &= ~kBarrierBit;
  submit(queue, packet);
  submit(queue, barrier(strict));
  wait_for_zero(loose);
  for (int i = 0; i < 20; ++i) let_gpu_look();
  std::printf("%lu %ld %ld %ld\n", hsa_queue_load_read_index_scacquire(queue),
              hsa_signal_load_scacquire(kernels), hsa_signal_load_scacquire(loose),
              hsa_signal_load_scacquire(strict));
}

// The third packet of each queue watches the read index, and passes only if that has not yet
// reached it. Prints where each index comes to rest: at 3 if it jumped over 2.
void jumps() {
  for (int i = 0; i < 16; ++i) {
    hsa_queue_t* queue = make_queue(gpu);
    const hsa_signal_t gate = make_signal();
    hsa_amd_barrier_value_packet_t watcher{};
    watcher.header.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE;
    // A signal's value is its second word.
    watcher.signal.handle =
        reinterpret_cast<uint64_t>(queue) + offsetof(amd_queue_t, read_dispatch_id) - 8;
    watcher.cond = HSA_SIGNAL_CONDITION_LT;
    watcher.value = 2;
    watcher.mask = -1;
    submit(queue, barrier({}, gate));
    submit(queue, barrier());
    submit(queue, watcher);
    let_gpu_look();
    hsa_signal_store_screlease(gate, 0);
    while (hsa_queue_load_read_index_scacquire(queue) < 2) sched_yield();
    std::printf("%lu\n", hsa_queue_load_read_index_scacquire(queue));
  }
}

// Lets 200 kernels go at once, of which every fourth has the barrier bit. Prints the times that
// each one's signal was given.
void batch() {
  hsa_queue_t* queue = make_queue(gpu, 256);
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  const hsa_signal_t gate = make_signal();
  submit(queue, barrier({}, gate));
  std::vector<hsa_signal_t> signals;
  for (int i = 0; i < 200; ++i) {
    auto packet = dispatch(kernel, 64, signals.emplace_back(make_signal()));
    if (i % 4 == 0) packet.header |= kBarrierBit;
    submit(queue, packet);
  }
  let_gpu_look();
  hsa_signal_store_screlease(gate, 0);
  finish(queue);
  for (const hsa_signal_t signal : signals) {
    const auto& raw = *reinterpret_cast<const amd_signal_t*>(signal.handle);
    std::printf("%ld %lu %lu\n", raw.value, raw.start_ts, raw.end_ts);
  }
}

// An extended dispatch of 2 clusters of 3 workgroups. Prints its signal while its dependency holds
// it back, and afterwards.
void extended() {
  hsa_queue_t* queue = make_queue(gpu);
  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = make_signal();
  auto packet = dispatch(kernel, 2, done);
  packet.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC;
  packet.setup = 1U << 8 | 3;    // one dimension, and the format
  packet.grid_size_y = 0x10001;  // the clusters in y and z
  packet.grid_size_z = 0x10103;  // a cluster's size
  packet.reserved2 = gate.handle;
  submit(queue, packet);
  let_gpu_look();
  std::printf("%ld\n", hsa_signal_load_scacquire(done));
  hsa_signal_store_screlease(gate, 0);
  finish(queue);
  std::printf("%ld\n", hsa_signal_load_scacquire(done));
}

void cooperative() {
  hsa_queue_t* queue = nullptr;
  CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, nullptr, nullptr, 0, 0, &queue));
  submit(queue, dispatch(kernel));
  finish(queue);
}

}  // namespace

int main(int, char** argv) {
  const std::map<std::string, void (*)()> scenes = {
      {"changes", changes_its_mind},
      {"overtakes", overtakes},
      {"jumps", jumps},
      {"batch", batch},
      {"extended", extended},
      {"cooperative", cooperative},
  };
  gpu = start();
  kernel = kernel_object(load(gpu), gpu);
  scenes.at(argv[1])();
}
