// reload (CODE_OBJECT KERNEL)...: loads each in turn, dispatches it in both forms and unloads it.
#include "scenes.h"

using namespace program;

int main(int argc, char** argv) {
  start_scenes();
  hsa_queue_t* queue = make_queue(gpu);
  for (int argument = 1; argument < argc; argument += 2) {
    const hsa_executable_t executable = load(gpu, argv[argument]);
    kernel = kernel_object(executable, gpu, argv[argument + 1]);
    submit(queue, dispatch(kernel));
    submit(queue, ExtendedDispatch{});
    finish(queue);
    CHECK(hsa_executable_destroy(executable));
  }
}
