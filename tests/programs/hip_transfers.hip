// Copies and fills in every way that takes a path of its own in some ROCm.
//
//   hip_transfers          plain calls, and then a graph that is launched twice
//   hip_transfers plain    no graph
#include <string_view>
#include <vector>

#include "hip_program.h"

constexpr size_t kLarge = (5 << 20) + 3;
constexpr size_t kPitch = 256;

char *device, *other, *pinned;

// From HIP 6 on, the first launch copies this variable's address to the GPU.
__managed__ int shared;
__global__ void use_shared() { shared = 1; }

void copy_and_fill(char* pageable) {
  for (const size_t size : {size_t{4}, size_t{13}, size_t{100000}, kLarge}) {
    for (const size_t skew : {0, 3}) {
      for (char* host : {pinned, pageable}) {
        CHECK(hipMemcpy(device + skew, host, size, hipMemcpyHostToDevice));
        CHECK(hipMemcpyAsync(host, device + skew, size, hipMemcpyDefault));
      }
      CHECK(hipMemcpy(other + skew, device, size, hipMemcpyDeviceToDevice));
      // HIP 5.2 never ends a fill that stops short of the next multiple of 8.
      CHECK(hipMemset(other + skew, 1, size + 8));
    }
  }
  CHECK(hipMemsetD32(other, 1, 1001));
  for (const size_t width : {47, 48}) {
    CHECK(hipMemcpy2D(other, kPitch, device, kPitch, width, 9, hipMemcpyDeviceToDevice));
    CHECK(hipMemcpy2D(other, kPitch, pageable, 51, width, 9, hipMemcpyHostToDevice));
    CHECK(hipMemcpy2D(pinned, 51, other, kPitch, width, 9, hipMemcpyDeviceToHost));
    CHECK(hipMemset2D(other, kPitch, 1, width, 9));
  }
  if (hipMemcpy(nullptr, device, 8, hipMemcpyDeviceToHost) == hipSuccess) std::exit(1);
}

void launch_graph() {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t launchable;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMemcpyAsync(device, pinned, 1000, hipMemcpyHostToDevice, stream));
  CHECK(hipMemcpyAsync(other, device, 2000, hipMemcpyDeviceToDevice, stream));
  CHECK(hipMemsetAsync(device, 0, 4096, stream));
  CHECK(hipMemcpyAsync(pinned, other, 3000, hipMemcpyDeviceToHost, stream));
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&launchable, graph, nullptr, nullptr, 0));
  for (int launch = 0; launch < 2; ++launch) CHECK(hipGraphLaunch(launchable, stream));
}

int main(int count, char** arguments) {
  const std::string_view scene = count > 1 ? arguments[1] : "";
  std::vector<char> pageable(kLarge);
  CHECK(hipMalloc(&device, kLarge + 16));
  CHECK(hipMalloc(&other, kLarge + 16));
  CHECK(hipHostMalloc(&pinned, kLarge));
  use_shared<<<1, 1>>>();
  copy_and_fill(pageable.data());
  CHECK(hipDeviceSynchronize());
  if (scene != "plain") launch_graph();
  CHECK(hipDeviceSynchronize());
}
