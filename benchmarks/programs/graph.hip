// For each line on stdin, launches a graph of 2,000 kernels and prints the CPU nanoseconds of that
// call for each kernel.
#include "../../tests/programs/hip_program.h"
#include "measured.h"

constexpr int kKernels = 2000;

__global__ void nothing() {}

int main() {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t replay;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < kKernels; ++i) nothing<<<1, 1, 0, stream>>>();
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  serve_samples([&] {
    const double time = measured([&] { CHECK(hipGraphLaunch(replay, stream)); });
    CHECK(hipStreamSynchronize(stream));
    return time / kKernels;
  });
}
