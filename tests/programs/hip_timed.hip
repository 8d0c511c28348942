// Times a 5 ms kernel with HIP's own events, then replays a graph until HIP 5's ring has wrapped.
#include "hip_program.h"

__global__ void rocproxy_sleep() {}
__global__ void node() {}

int main() {
  hipStream_t stream;
  hipEvent_t before, after;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipEventCreate(&before));
  CHECK(hipEventCreate(&after));
  CHECK(hipEventRecord(before, stream));
  rocproxy_sleep<<<5, 1000, 0, stream>>>();
  CHECK(hipEventRecord(after, stream));
  CHECK(hipEventSynchronize(after));
  float milliseconds = 0;
  CHECK(hipEventElapsedTime(&milliseconds, before, after));
  std::printf("%.0f\n", milliseconds * 1e6);

  hipGraph_t graph;
  hipGraphExec_t replay;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < 500; ++i) node<<<1, 64, 0, stream>>>();
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 20; ++i) CHECK(hipGraphLaunch(replay, stream));
  CHECK(hipDeviceSynchronize());
}
