// Times raw submits on the submitting thread: reserve a slot, check for room, write 64 bytes, ring.
// Each line on stdin asks for one sample, and the answer is nanoseconds per packet.
//
// A barrier holds the queue during the burst. With the simulated GPU consuming at the same time,
// the figure would measure cache lines moving between two cores.
#include <unistd.h>

#include <chrono>

#include "../../tests/programs/hsa_program.h"

using namespace program;

int main() {
  constexpr int kBurst = 2048;
  const hsa_agent_t gpu = start();
  const auto packet = dispatch(kernel_object(load(gpu), gpu));
  hsa_queue_t* queue = make_queue(gpu, 2 * kBurst);
  const hsa_signal_t gate = make_signal();

  for (char line[16]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    hsa_signal_store_screlease(gate, 1);
    submit(queue, barrier({}, gate));
    usleep(2000);  // until the simulated GPU has stopped spinning
    const auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < kBurst; ++i) submit(queue, packet);
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - began;
    hsa_signal_store_screlease(gate, 0);
    finish(queue);
    std::printf("%f\n", took.count() / kBurst);
    std::fflush(stdout);
  }
}
