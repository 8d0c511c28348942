// with_tools [NAME=VALUE | NAME+=VALUE]...: changes its environment before hsa_init, then sends
// 100 dispatches with grids of 1 to 100 to a queue that a barrier holds meanwhile.
#include "hsa_program.h"

using namespace program;

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    std::string name = argv[i], value = name.substr(name.find('=') + 1);
    name.resize(name.find('='));
    if (name.ends_with('+')) {
      name.pop_back();
      value = std::getenv(name.c_str()) + (" " + value);
    }
    setenv(name.c_str(), value.c_str(), 1);
  }
  const hsa_agent_t gpu = start();
  const uint64_t kernel = kernel_object(load(gpu), gpu);
  hsa_queue_t* queue = make_queue(gpu, 1024);
  const hsa_signal_t gate = make_signal();
  submit(queue, barrier({}, gate));
  for (uint32_t grid = 1; grid <= 100; ++grid) submit(queue, dispatch(kernel, grid));
  hsa_signal_store_screlease(gate, 0);
  finish(queue);
}
