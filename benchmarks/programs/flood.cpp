// flood N: sends N packets as fast as the simulated GPU takes them, and prints the seconds taken.
#include <chrono>

#include "../../tests/programs/hsa_program.h"

using namespace program;

int main(int, char** argv) {
  const hsa_agent_t gpu = start();
  const auto packet = dispatch(kernel_object(load(gpu), gpu));
  hsa_queue_t* queue = make_queue(gpu, 65536);
  const auto began = std::chrono::steady_clock::now();
  for (long left = std::atol(argv[1]); left > 1; --left) submit(queue, packet);
  finish(queue);  // the last packet
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  std::printf("%f\n", took.count());
}
