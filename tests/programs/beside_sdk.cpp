// beside_sdk SLEEP_KERNEL held | flood: dispatches kernels with grids from 1 up, which last as many
// microseconds. Every third has a completion signal.
//   held   100 of them, on a queue that a barrier holds meanwhile
//   flood  600 of them, through a ring of 128 slots
// With RIVAL_LIBRARY set, it starts that tool once the queue exists.
#include "hsa_program.h"

using namespace program;

int main(int, char** argv) {
  const bool is_held = std::string(argv[2]) == "held";
  const hsa_agent_t gpu = start();
  const uint64_t kernel = kernel_object(load(gpu, argv[1]), gpu, "rocproxy_sleep");
  hsa_queue_t* queue = make_queue(gpu, is_held ? 1024 : 128);
  if (const char* rival = std::getenv("RIVAL_LIBRARY")) {
    reinterpret_cast<void (*)()>(dlsym(dlopen(rival, RTLD_NOW), "rival_start"))();
  }
  const hsa_signal_t gate = make_signal(is_held ? 1 : 0);
  submit(queue, barrier({}, gate));
  for (uint32_t grid = 1; grid <= (is_held ? 100 : 600); ++grid) {
    submit(queue, dispatch(kernel, grid, grid % 3 == 0 ? make_signal() : hsa_signal_t{}));
  }
  hsa_signal_store_screlease(gate, 0);
  finish(queue);
}
