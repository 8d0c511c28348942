// A run with known gaps, graphs, streams and allocations.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

extern "C" __attribute__((weak)) int roctxRangePushA(const char*);
extern "C" __attribute__((weak)) int roctxRangePop();

namespace {

constexpr size_t kMiB = 1 << 20;

void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorString(error));
  std::exit(1);
}

}  // namespace

template <int kFactor>
__global__ void scale(float* data) {
  data[0] *= kFactor;
}
__global__ void shift(float* data) { data[0] += 1; }
__global__ void slow_rocproxy_sleep() {}  // The simulator takes 1 us for each work-item.

int main() {
  float* kept = nullptr;
  float* pinned = nullptr;
  check(hipMalloc(&kept, 4 * kMiB));
  check(hipHostMalloc(&pinned, 2 * kMiB));
  hipStream_t first = nullptr;
  hipStream_t second = nullptr;
  check(hipStreamCreateWithFlags(&first, hipStreamNonBlocking));
  check(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));

  for (size_t step = 1; step <= 3; ++step) {
    float* temporary = nullptr;
    check(hipMalloc(&temporary, step * kMiB));
    scale<2><<<1, 64, 0, first>>>(temporary);
    check(hipMemcpyAsync(kept, pinned, kMiB, hipMemcpyHostToDevice, second));
    shift<<<1, 64, 0, second>>>(kept);
    check(hipFree(temporary));
  }

  hipGraph_t graph = nullptr;
  hipGraphExec_t replay = nullptr;
  check(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
  for (int node = 0; node < 5; ++node) scale<2><<<1, 64, 0, first>>>(kept);
  check(hipStreamEndCapture(first, &graph));
  check(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  for (int step = 0; step < 4; ++step) check(hipGraphLaunch(replay, first));
  check(hipDeviceSynchronize());

  if (roctxRangePushA) roctxRangePushA("load");
  usleep(400000);
  if (roctxRangePop) roctxRangePop();
  slow_rocproxy_sleep<<<1200, 250, 0, second>>>();
  check(hipStreamSynchronize(second));
  shift<<<1, 64, 0, second>>>(kept);
  check(hipStreamSynchronize(second));
  check(hipHostFree(pinned));
}
