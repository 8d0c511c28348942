// counted_queues CODE_OBJECT: starts the runtime twice, and uses queues in turn, so that rings lie
// where earlier ones did. No two dispatches have the same number of waves.
#include "scenes.h"

using namespace program;

int main(int /*argc*/, char** argv) {
  uint32_t waves = 0;
  for (int life = 0; life < 2; ++life) {
    gpu = start();
    kernel = kernel_object(load(gpu, argv[1]), gpu, "idle");
    for (int turn = 0; turn < 3; ++turn) {
      hsa_queue_t* queue = make_queue(gpu);
      for (int count = 0; count < 3; ++count) submit(queue, dispatch(kernel, ++waves * 64));
      finish(queue);
      CHECK(hsa_queue_destroy(queue));
    }
    CHECK(hsa_shut_down());
  }
}
