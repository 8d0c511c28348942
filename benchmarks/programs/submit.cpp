// submit THREADS: times raw submits to one queue: reserve a slot, check for room, write 64 bytes,
// ring. Each line on stdin asks for one sample, and the answer is CPU nanoseconds per packet.
//
// A barrier holds the queue during the burst. With the simulated GPU consuming at the same time,
// the figure would measure cache lines moving between two cores.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "../../tests/programs/hsa_program.h"
#include "measured.h"

using namespace program;

int main(int /*argc*/, char** argv) {
  constexpr int kBurst = 2048;  // for each thread
  const int threads = std::atoi(argv[1]);
  const hsa_agent_t gpu = start();
  const auto packet = dispatch(kernel_object(load(gpu), gpu));
  hsa_queue_t* queue = make_queue(gpu, 2 * kBurst * threads);
  const hsa_signal_t gate = make_signal();

  serve_samples([&] {
    hsa_signal_store_screlease(gate, 1);
    submit(queue, barrier({}, gate));
    usleep(2000);  // until the simulated GPU has stopped spinning
    std::atomic<int> absent = threads;
    std::atomic<double> total = 0;
    const auto send = [&] {
      for (--absent; absent > 0;) sched_yield();
      total += measured([&] {
        for (int i = 0; i < kBurst; ++i) submit(queue, packet);
      });
    };
    std::vector<std::thread> others;
    for (int i = 1; i < threads; ++i) others.emplace_back(send);
    send();
    for (std::thread& other : others) other.join();
    hsa_signal_store_screlease(gate, 0);
    finish(queue);
    return total / (kBurst * threads);
  });
}
