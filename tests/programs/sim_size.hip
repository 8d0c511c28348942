// Prints the GPU's compute units and its GiB by two calls, after a kernel that needs scratch.
#include "hip_program.h"

__global__ void spills(int at) {
  volatile int words[256];
  words[at] = 1;
}

int main() {
  spills<<<1024, 256>>>(0);
  CHECK(hipDeviceSynchronize());
  hipDeviceProp_t properties;
  size_t free = 0, total = 0;
  CHECK(hipGetDeviceProperties(&properties, 0));
  CHECK(hipMemGetInfo(&free, &total));
  std::printf("%d %zu %zu\n", properties.multiProcessorCount, properties.totalGlobalMem >> 30,
              total >> 30);
}
