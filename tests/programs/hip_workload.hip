// Streams, events, copies and a graph. Prints what it moved, and exits with its argument.
#include <numeric>
#include <vector>

#include "hip_program.h"

// The kernels write to a buffer that is never read back, so the output is the same on any GPU.
__global__ void produce(int* scratch) { scratch[threadIdx.x] = 1; }
__global__ void consume(int* scratch) { scratch[threadIdx.x] += 1; }
template <int Step>
__global__ void advance(int* scratch) {
  scratch[threadIdx.x] += Step;
}

constexpr size_t kCount = 1 << 18;
constexpr size_t kBytes = kCount * sizeof(int);

long sum(const int* values) { return std::accumulate(values, values + kCount, 0L); }

int main(int argc, char** argv) {
  int *first, *second, *scratch, *pinned;
  CHECK(hipMalloc(&first, kBytes));
  CHECK(hipMalloc(&second, kBytes));
  CHECK(hipMalloc(&scratch, kBytes));
  CHECK(hipHostMalloc(&pinned, kBytes));
  std::vector<int> host(kCount);
  std::iota(host.begin(), host.end(), 0);

  CHECK(hipMemcpy(first, host.data(), kBytes, hipMemcpyHostToDevice));
  CHECK(hipMemcpy(second, first, kBytes, hipMemcpyDeviceToDevice));
  CHECK(hipMemcpy(pinned, second, kBytes, hipMemcpyDeviceToHost));
  std::printf("round trip %ld\n", sum(pinned));

  hipStream_t streams[3];
  hipEvent_t produced;
  for (hipStream_t& stream : streams) CHECK(hipStreamCreate(&stream));
  CHECK(hipEventCreate(&produced));
  for (int step = 0; step < 20; ++step) {
    produce<<<4, 64, 0, streams[0]>>>(scratch);
    CHECK(hipEventRecord(produced, streams[0]));
    CHECK(hipStreamWaitEvent(streams[1], produced, 0));
    consume<<<dim3(2, 3), dim3(32, 2), 512, streams[1]>>>(scratch);
  }
  CHECK(hipDeviceSynchronize());

  hipGraph_t graph;
  hipGraphExec_t replay;
  CHECK(hipStreamBeginCapture(streams[2], hipStreamCaptureModeGlobal));
  CHECK(hipMemsetAsync(second, 1, kBytes, streams[2]));
  for (int node = 0; node < 5; ++node) advance<7><<<1, 64, 0, streams[2]>>>(scratch);
  CHECK(hipMemcpyAsync(pinned, second, kBytes, hipMemcpyDeviceToHost, streams[2]));
  CHECK(hipStreamEndCapture(streams[2], &graph));
  CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  for (int launch = 0; launch < 3; ++launch) CHECK(hipGraphLaunch(replay, streams[2]));
  CHECK(hipStreamSynchronize(streams[2]));
  std::printf("graph %ld\n", sum(pinned));

  return argc > 1 ? std::atoi(argv[1]) : 0;
}
