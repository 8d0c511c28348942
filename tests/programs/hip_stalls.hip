// A stream that never gets on, while another has a heartbeat. Its argument names the cause.

#include <unistd.h>

#include <string>
#include <thread>

#include "hip_program.h"

__global__ void tick() {}
__global__ void all_reduce_rocproxy_sleep() {}

int main(int /*count*/, char** arguments) {
  hipStream_t work, heart;
  CHECK(hipStreamCreateWithFlags(&work, hipStreamNonBlocking));
  CHECK(hipStreamCreateWithFlags(&heart, hipStreamNonBlocking));
  if (std::string(arguments[1]) == "callback") {
    const auto block = [](hipStream_t, hipError_t, void*) {
      for (;;) pause();
    };
    tick<<<1, 1, 0, work>>>();
    CHECK(hipStreamAddCallback(work, block, nullptr, 0));
    tick<<<1, 1, 0, work>>>();
  } else {
    tick<<<1, 1, 0, work>>>();
    all_reduce_rocproxy_sleep<<<400000, 256, 0, work>>>();
  }
  std::thread([heart] {
    for (;; usleep(100'000)) {
      tick<<<1, 1, 0, heart>>>();
      CHECK(hipStreamSynchronize(heart));
    }
  }).detach();
  CHECK(hipStreamSynchronize(work));
}
