// stress ABANDON: work for a sanitized shim. In each of two lives of the runtime,
// threads share a small ring, then create and destroy queues; the runtime is shut down with a queue
// alive.
//
// If ABANDON is 1, each queue is destroyed with ten packets in flight.
#include <thread>

#include "hsa_program.h"

using namespace program;

namespace {

constexpr int kThreads = 4;
constexpr uint32_t kSharedPackets = 1000;
constexpr int kQueuesEach = 4;
constexpr uint32_t kOwnPackets = 100;

// A slot comes back to its producers by way of the GPU's read index, which ThreadSanitizer cannot
// see. Acquiring the invalid header shows it the same order, and checks that the slot is free.
void send(hsa_queue_t* queue, const auto& packet) {
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  while (index >= hsa_queue_load_read_index_scacquire(queue) + queue->size) sched_yield();
  const auto* slot = static_cast<uint32_t*>(queue->base_address) + index % queue->size * 16;
  // Acquire: pairs with the forwarder's release of the invalid header.
  if ((__atomic_load_n(slot, __ATOMIC_ACQUIRE) & 0xff) != HSA_PACKET_TYPE_INVALID) std::abort();
  publish(queue, index, packet);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
}

void drain(hsa_queue_t* queue) {
  const hsa_signal_t done = make_signal();
  send(queue, barrier(done));
  wait_for_zero(done);
}

void on_threads(const auto& work) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(work);
}

void live(bool abandon) {
  const hsa_agent_t gpu = start();
  const uint64_t kernel = kernel_object(load(gpu), gpu);
  const auto send_many = [kernel](hsa_queue_t* queue, uint32_t count) {
    for (uint32_t grid = 1; grid <= count; ++grid) send(queue, dispatch(kernel, grid));
  };

  hsa_queue_t* common = make_queue(gpu);
  on_threads([&] { send_many(common, kSharedPackets); });
  drain(common);

  const hsa_signal_t never = make_signal();
  on_threads([&] {
    for (int i = 0; i < kQueuesEach; ++i) {
      hsa_queue_t* own = make_queue(gpu);
      send_many(own, kOwnPackets);
      drain(own);
      if (abandon) {
        send(own, barrier({}, never));
        send_many(own, 9);
      }
      CHECK(hsa_queue_destroy(own));
    }
  });
  CHECK(hsa_shut_down());
}

}  // namespace

int main(int, char** argv) {
  for (int life = 0; life < 2; ++life) live(std::atoi(argv[1]));
}
