// Records an event after each of 32 asynchronous copies. Prints how many had arrived when their
// event completed, how many when another stream had waited for it, and the milliseconds they took.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorName(error));
  std::exit(1);
}

__global__ void nothing() {}

int main() {
  constexpr size_t kBytes = 256 << 10;
  char *host, *device;
  hipStream_t copier, follower;
  hipEvent_t before, after;
  check(hipHostMalloc(&host, kBytes));
  check(hipMalloc(&device, kBytes));
  check(hipStreamCreate(&copier));
  check(hipStreamCreate(&follower));
  check(hipEventCreate(&before));
  check(hipEventCreate(&after));

  int arrived[2] = {};
  float total = 0;
  for (char round = 1; round <= 32; ++round) {
    check(hipMemsetAsync(device, round, kBytes, copier));
    check(hipEventRecord(before, copier));
    check(hipMemcpyAsync(host, device, kBytes, hipMemcpyDeviceToHost, copier));
    check(hipEventRecord(after, copier));
    if (round % 2 == 0) {
      check(hipEventSynchronize(after));
    } else {
      check(hipStreamWaitEvent(follower, after, 0));
      nothing<<<1, 1, 0, follower>>>();
      check(hipStreamSynchronize(follower));
    }
    arrived[round % 2] += host[0] == round && host[kBytes - 1] == round;
    float milliseconds = 0;
    check(hipEventSynchronize(after));
    check(hipEventElapsedTime(&milliseconds, before, after));
    total += milliseconds;
  }
  std::printf("%d %d %f\n", arrived[0], arrived[1], total);
}
