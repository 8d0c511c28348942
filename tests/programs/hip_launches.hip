// hip_launches graphs | mixed | no_wait
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#define CHECK(call)                                                    \
  if (const hipError_t error = (call); error != hipSuccess) {          \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
    std::exit(1);                                                      \
  }

__global__ void step() {}

// The spool is a shared mapping, which this leaves out.
long private_kilobytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "RssAnon:") {
  }
  long kilobytes = -1;
  status >> kilobytes;
  return kilobytes;
}

// Kernel n of a graph has n + 1 blocks. Each graph is replayed past the end of HIP's ring.
void graphs() {
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  for (const int kernels : {255, 256, 2000}) {
    hipGraph_t graph;
    hipGraphExec_t replay;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int kernel = 0; kernel < kernels; ++kernel) step<<<kernel + 1, 1, 0, stream>>>();
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    long warm = 0;
    for (int launch = 0; launch < 20'000 / kernels; ++launch) {
      CHECK(hipGraphLaunch(replay, stream));
      CHECK(hipStreamSynchronize(stream));
      if (launch == 2) warm = private_kilobytes();
    }
    std::printf("memory %ld %ld\n", warm, private_kilobytes());
  }
}

void mixed() {
  constexpr size_t kBytes = 4096;
  char *from, *to;
  CHECK(hipMalloc(&from, kBytes));
  CHECK(hipMalloc(&to, kBytes));
  for (int launch = 0; launch < 10; ++launch) step<<<1, 1>>>();
  CHECK(hipMemset(from, 7, kBytes));
  CHECK(hipMemcpy(to, from, kBytes, hipMemcpyDeviceToDevice));
  CHECK(hipDeviceSynchronize());
}

int main(int, char** argv) {
  const std::string scene = argv[1];
  if (scene == "graphs") graphs();
  if (scene == "mixed") mixed();
  if (scene == "no_wait") {
    for (int launch = 0; launch < 400; ++launch) step<<<launch + 1, 1>>>();
  }
}
