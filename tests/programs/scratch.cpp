// Sends a dispatch for each argument, with that many bytes of scratch for each work-item. Between
// them, dispatches that need none take the ring round.
#include "hsa_program.h"

using namespace program;

int main(int argc, char** argv) {
  const hsa_agent_t gpu = start();
  const uint64_t kernel = kernel_object(load(gpu), gpu);
  hsa_queue_t* queue = make_queue(gpu);
  for (int i = 1; i < argc; ++i) {
    const hsa_signal_t gate = make_signal();
    for (int lap = 0; lap < 70; ++lap) submit(queue, dispatch(kernel));
    auto packet = dispatch(kernel);
    packet.private_segment_size = std::strtoul(argv[i], nullptr, 0);
    // Held back until it has neighbours, for which the handler must not mistake it.
    submit(queue, barrier({}, gate));
    submit(queue, dispatch(kernel));
    submit(queue, packet);
    submit(queue, dispatch(kernel));
    hsa_signal_store_screlease(gate, 0);
    finish(queue);
  }
}
