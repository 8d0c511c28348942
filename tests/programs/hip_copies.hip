// Copies 96 bytes and 1 MiB each way, from pinned and from pageable memory. The n-th copy is
// followed by a launch of n blocks, and so are a copy within the GPU and a fill.
#include <vector>

#include "hip_program.h"

constexpr size_t kLarge = 1 << 20;

__global__ void separator() {}

void separate() {
  static int count = 0;
  CHECK(hipDeviceSynchronize());
  separator<<<++count, 1>>>();
  CHECK(hipDeviceSynchronize());
}

int main() {
  char *device, *pinned;
  std::vector<char> pageable(kLarge);
  CHECK(hipMalloc(&device, 2 * kLarge));
  CHECK(hipHostMalloc(&pinned, kLarge));
  separate();
  for (char* host : {pinned, pageable.data()}) {
    for (const size_t size : {size_t{96}, kLarge}) {
      CHECK(hipMemcpyAsync(device, host, size, hipMemcpyHostToDevice));
      separate();
      CHECK(hipMemcpyAsync(host, device, size, hipMemcpyDeviceToHost));
      separate();
    }
  }
  CHECK(hipMemcpyAsync(device + kLarge, device, kLarge, hipMemcpyDeviceToDevice));
  separate();
  CHECK(hipMemsetAsync(device, 1, kLarge));
  separate();
}
