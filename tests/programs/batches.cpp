// One doorbell for many reservations, each by a thread of its own. Together they are longer than a
// batch of the shim's, a chunk of its spool, and the pool of signals that timing lets grow freely.
#include "scenes.h"

using namespace program;

int main() {
  start_scenes();
  hsa_queue_t* queue = named("batches", make_queue(gpu, 16384));
  const hsa_signal_t gate = make_signal();
  for (int round = 0; round < 3; ++round) {
    hsa_signal_store_screlease(gate, 1);
    const uint64_t first = submit(queue, barrier({}, gate)) + 1;
    uint64_t total = 0;
    for (const uint64_t count : {1, 15, 16, 17, 1, 1, 255, 256, 257, 9000}) {
      on_threads(1, [&](int) { say("reserved", reserve(queue, count), count, gettid()); });
      total += count;
    }
    send_batch(queue, first, total);
    hsa_signal_store_screlease(gate, 0);
    finish(queue);
  }
}
