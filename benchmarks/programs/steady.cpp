// steady N: sends N packets every 10 ms for four seconds, and prints the time of each burst.
#include <unistd.h>

#include <ctime>

#include "../../tests/programs/hsa_program.h"

using namespace program;

int main(int, char** argv) {
  const hsa_agent_t gpu = start();
  const auto packet = dispatch(kernel_object(load(gpu), gpu));
  hsa_queue_t* queue = make_queue(gpu, 4096);
  for (int burst = 0; burst < 400; ++burst) {
    timespec now{};
    clock_gettime(CLOCK_BOOTTIME, &now);
    std::printf("%ld\n", now.tv_sec * 1'000'000'000 + now.tv_nsec);
    std::fflush(stdout);
    for (int left = std::atoi(argv[1]); left > 0; --left) submit(queue, packet);
    usleep(10'000);
  }
}
