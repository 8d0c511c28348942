// Sends packets and a copy from known lines. The tests find each by its "site:" comment.
#include <thread>

#include "hip_program.h"

__global__ void first() {}
__global__ void second() {}
__global__ void third() {}

[[gnu::always_inline]] inline void inlined(hipStream_t stream) {
  second<<<1, 1, 0, stream>>>();  // site: inlined
}

[[gnu::noinline]] void on_a_thread(hipStream_t stream) {
  hipLaunchKernelGGL(third, 1, 1, 0, stream);  // site: thread
  CHECK(hipGetLastError());
}

int main() {
  hipStream_t stream = nullptr;
  CHECK(hipStreamCreate(&stream));
  for (int i = 0; i < 100; ++i) first<<<1, 1, 0, stream>>>();  // site: loop
  inlined(stream);                                             // site: outer
  std::thread(on_a_thread, stream).join();
  CHECK(hipStreamSynchronize(stream));  // site: wait

  constexpr size_t kBytes = 4 << 20;
  char* host = nullptr;
  char* device = nullptr;
  CHECK(hipHostMalloc(&host, kBytes));
  CHECK(hipMalloc(&device, kBytes));
  CHECK(hipMemcpy(device, host, kBytes, hipMemcpyHostToDevice));  // site: copy
}
