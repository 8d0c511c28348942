// Sends as many numbered packets as each line of its stdin asks for, and then says so.
#include "scenes.h"

using namespace program;

int main() {
  start_scenes();
  hsa_queue_t* queue = make_queue(gpu, 4096);
  for (unsigned count = 0; std::scanf("%u", &count) == 1;) {
    send_each(queue, count);
    say("sent", count);
  }
}
