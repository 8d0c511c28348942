// One stream waits for another's kernel, which the simulator is told to make endless.

#include "hip_program.h"

__global__ void all_reduce(float*) {}
__global__ void update(float*) {}

int main() {
  hipStream_t network, compute;
  hipEvent_t reduced;
  CHECK(hipStreamCreate(&network));
  CHECK(hipStreamCreate(&compute));
  CHECK(hipEventCreate(&reduced));
  all_reduce<<<1, 64, 0, network>>>(nullptr);
  CHECK(hipEventRecord(reduced, network));
  CHECK(hipStreamWaitEvent(compute, reduced, 0));
  for (int step = 0; step < 9; ++step) update<<<1, 64, 0, compute>>>(nullptr);
  CHECK(hipStreamSynchronize(compute));
}
