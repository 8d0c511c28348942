// Usage: gate_steps STEPS [CHANGE]. A loop of "step" ranges, and the changes that a gate must see.
#include <dlfcn.h>

#include <string>
#include <thread>

#include "hip_program.h"

__global__ void scale(float* x) { x[threadIdx.x] *= 2; }
__global__ void shift(float* x) { x[threadIdx.x] += 1; }
__global__ void prepare(float* x) { x[threadIdx.x] = 0; }

template <class Result, class... Arguments>
Result roctx(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

constexpr size_t kBytes = 1 << 20;

void step(float* device, float* host, const std::string& change) {
  scale<<<1, 64>>>(device);
  if (change == "launch") scale<<<1, 64>>>(device);
  if (change == "sync") CHECK(hipDeviceSynchronize());
  if (change == "copy") CHECK(hipMemcpy(host, device, kBytes, hipMemcpyDeviceToHost));
  if (change != "removal") shift<<<1, 64>>>(device);
  CHECK(hipDeviceSynchronize());
}

int main(int argc, char** argv) {
  const std::string change = argc > 2 ? argv[2] : "";
  float *device = nullptr, *host = nullptr;
  CHECK(hipMalloc(&device, kBytes));
  CHECK(hipHostMalloc(&host, kBytes));
  for (int i = 0; i < (change == "startup" ? 5 : 1); ++i) prepare<<<1, 64>>>(device);
  CHECK(hipDeviceSynchronize());
  for (int i = 0; i < std::atoi(argv[1]); ++i) {
    const auto whole = roctx<uint64_t>("roctxRangeStartA", "all threads");
    roctx<int>("roctxRangePushA", "step");
    if (change == "warmup" && i == 0) prepare<<<1, 64>>>(device);
    if (change == "uncached") prepare<<<1, 64>>>(device);
    if (change == "worker") {
      std::thread(step, device, host, change).join();
    } else {
      step(device, host, change);
    }
    roctx<int>("roctxRangePop");
    roctx<void>("roctxRangeStop", whole);
  }
  return change == "fail" ? 7 : 0;
}
