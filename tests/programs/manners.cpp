// Prints what a guest in the process could disturb: errno, and the table of descriptors.
#include <cerrno>
#include <set>

#include "scenes.h"

using namespace program;

namespace {

void say_errno_after(const std::string& name, const auto& call) {
  errno = EDOM;
  call();
  const int after = errno;
  say("errno:" + name, after);
}

// Those that stay open: another thread may have one for the length of a call.
void say_descriptors() {
  std::set<int> open;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) open.insert(descriptor);
  for (int look = 0; look < 20; ++look) {
    std::erase_if(open, [](int descriptor) { return fcntl(descriptor, F_GETFD) < 0; });
    usleep(5000);
  }
  for (const int descriptor : open) say("descriptor", descriptor, fcntl(descriptor, F_GETFD));
}

}  // namespace

int main() {
  closefrom(3);  // what is inherited depends on who started the tests
  hsa_queue_t* queue = nullptr;
  say_errno_after("init", [&] { gpu = start(); });
  say_errno_after("load", [&] { kernel = kernel_object(load(gpu), gpu); });
  say_errno_after("create", [&] { queue = make_queue(gpu, 16384); });
  // Enough to fill several chunks of the spool, without a wait for room in the ring.
  say_errno_after("submit", [&] { send_each(queue, 16000); });
  finish(queue);
  say_descriptors();
  say_errno_after("priority", [&] { hsa_amd_queue_set_priority(queue, {}); });
  say_errno_after("destroy", [&] { hsa_queue_destroy(queue); });
}
