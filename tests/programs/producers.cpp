// producers THREADS PACKETS SLOTS: many threads share one queue.
//
// Each packet carries its thread's id and its number in that thread, and the rest of its unused
// bytes are derived from those, so a torn, repeated or misattributed packet shows.
#include <unistd.h>

#include <thread>

#include "hsa_program.h"

using namespace program;

int main(int, char** argv) {
  const int threads = std::atoi(argv[1]);
  const uint32_t each = std::atoi(argv[2]) / threads;
  const hsa_agent_t gpu = start();
  const uint64_t kernel = kernel_object(load(gpu), gpu);
  hsa_queue_t* queue = make_queue(gpu, std::atoi(argv[3]));

  const auto produce = [&] {
    const uint32_t tid = gettid();
    for (uint32_t number = 1; number <= each; ++number) {
      auto packet = dispatch(kernel, number);
      packet.kernarg_address = reinterpret_cast<void*>(uintptr_t{tid} * 16);
      packet.reserved2 = (uint64_t{tid} << 32 | number) * 0x9e3779b97f4a7c15;
      submit(queue, packet);
    }
  };
  {
    std::vector<std::jthread> running;
    for (int i = 0; i < threads; ++i) running.emplace_back(produce);
  }
  finish(queue);
}
