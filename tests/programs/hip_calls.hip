// Makes HIP calls of every kind. Its first argument names the scene.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "hip_program.h"

__global__ void work() {}
__global__ void endless_rocproxy_sleep() {}
__device__ char table[512];

namespace {

constexpr size_t kBytes = 1 << 20;
char *device, *other, *pinned;
std::vector<char> pageable(64 * kBytes);
hipStream_t stream;
hipEvent_t event;

void set_up() {
  CHECK(hipMalloc(&device, pageable.size()));
  CHECK(hipMalloc(&other, kBytes));
  CHECK(hipHostMalloc(&pinned, 2 * kBytes));
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK(hipEventCreate(&event));
}

void every_kind() {
  hipStream_t second;
  CHECK(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));
  work<<<1, 1>>>();
  work<<<2, 1, 0, stream>>>();
  CHECK(hipEventRecord(event, stream));
  CHECK(hipStreamWaitEvent(second, event, 0));
  work<<<3, 1, 0, second>>>();
  CHECK(hipMemcpy(device, pageable.data(), 100, hipMemcpyHostToDevice));
  CHECK(hipMemcpyAsync(pinned, device, kBytes, hipMemcpyDefault, stream));
  CHECK(hipMemcpyDtoD(other, device, 300));
  CHECK(hipMemcpy2DAsync(device, 256, pinned, 128, 128, 4, hipMemcpyHostToDevice, second));
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(table), pageable.data(), 64));
  CHECK(hipMemsetD32Async(device, 7, 50, stream));
  CHECK(hipStreamSynchronize(second));
  CHECK(hipStreamDestroy(second));
  CHECK(hipStreamCreate(&second));  // often at the same address
  work<<<4, 1, 0, second>>>();
  if (hipFree(pageable.data()) == hipSuccess) std::exit(1);
  CHECK(hipDeviceSynchronize());
  CHECK(hipFree(other));
}

void graph() {
  hipStream_t branch;
  hipEvent_t joined;
  hipGraph_t captured;
  hipGraphExec_t launchable;
  CHECK(hipStreamCreate(&branch));
  CHECK(hipEventCreate(&joined));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  work<<<1, 1, 0, stream>>>();
  CHECK(hipEventRecord(event, stream));
  CHECK(hipStreamWaitEvent(branch, event, 0));
  work<<<2, 1, 0, branch>>>();
  CHECK(hipEventRecord(joined, branch));
  CHECK(hipStreamWaitEvent(stream, joined, 0));
  CHECK(hipStreamEndCapture(stream, &captured));
  CHECK(hipGraphInstantiate(&launchable, captured, nullptr, nullptr, 0));
  CHECK(hipGraphLaunch(launchable, stream));
  work<<<3, 1, 0, branch>>>();
  CHECK(hipDeviceSynchronize());
}

// Each way fills another number of bytes.
void ways() {
  using Fill = hipError_t (*)(void*, int, size_t, hipStream_t);
  using Find = hipError_t (*)(const char*, void**, int, uint64_t, void*);
  void* hip = dlopen("libamdhip64.so.5", RTLD_NOW | RTLD_NOLOAD);
  CHECK(hipMemsetAsync(device, 0, 4, nullptr));
  CHECK(reinterpret_cast<Fill>(dlsym(hip, "hipMemsetAsync"))(device, 0, 8, stream));
  if (void* per_thread = dlsym(hip, "hipMemsetAsync_spt")) {
    const auto fill = [=] { CHECK(reinterpret_cast<Fill>(per_thread)(device, 0, 12, nullptr)); };
    fill();
    std::thread(fill).join();
  }
  if (void* find = dlsym(hip, "hipGetProcAddress")) {
    void* found = nullptr;
    CHECK(reinterpret_cast<Find>(find)("hipMemsetAsync", &found, 600, 0, nullptr));
    CHECK(reinterpret_cast<Fill>(found)(device, 0, 16, stream));
  }
  CHECK(hipDeviceSynchronize());
}

// Keeps a stream busy until `is_released`.
std::atomic<bool> is_released;
void hold(hipStream_t held) {
  is_released = false;
  const auto wait = [](hipStream_t, hipError_t, void*) {
    while (!is_released) usleep(200);
  };
  CHECK(hipStreamAddCallback(held, wait, nullptr, 0));
}

void polls() {
  hold(stream);
  CHECK(hipEventRecord(event, stream));
  for (int poll = 0; poll < 1000; ++poll) static_cast<void>(hipEventQuery(event));
  is_released = true;
  CHECK(hipStreamSynchronize(stream));
  CHECK(hipStreamQuery(stream));
}

// Tests whether each call waits for its stream. `claims` has a 1 for each that is said to, and a 0
// for the others. A wrong 0 hangs, and a wrong 1 fails. With no claims the calls are only made.
void blocking(const std::string& claims) {
  const auto up = hipMemcpyHostToDevice, down = hipMemcpyDeviceToHost;
  const std::function<hipError_t()> calls[] = {
      [&] { return hipMemcpy(device, pinned, kBytes, up); },
      [&] { return hipMemcpy(pageable.data(), device, 4, down); },
      [&] { return hipMemcpy(other, device, kBytes, hipMemcpyDeviceToDevice); },
      [&] { return hipMemcpyAsync(device, pinned, kBytes, up); },
      [&] { return hipMemcpyAsync(pinned, device, 4, down); },
      [&] { return hipMemcpyAsync(pageable.data(), device, 4, down); },
      [&] { return hipMemcpyAsync(device, pageable.data(), pageable.size(), up); },
      [&] { return hipMemcpyAsync(&pageable[8], pageable.data(), 4, hipMemcpyHostToHost); },
      [&] { return hipMemcpyAsync(pinned + kBytes, pinned, 4, hipMemcpyHostToHost); },
      [&] { return hipMemset(other, 0, 64); },
      [&] { return hipMemset(other + 64, 0, 64); },
      [&] { return hipMemset(pinned, 0, 64); },
      [&] { return hipMemsetAsync(other, 0, 64); },
      [&] { return hipFree(nullptr); },
      [&] { return hipFree(other); },
  };
  for (size_t at = 0; at < std::size(calls); ++at) {
    if (claims.empty()) {
      CHECK(calls[at]());
      continue;
    }
    hold(nullptr);
    std::thread releaser([&] {
      if (claims[at] == '0') return;
      usleep(20'000);
      is_released = true;
    });
    std::fprintf(stderr, "call %zu\n", at);
    CHECK(calls[at]());
    if (claims[at] == '1' && !is_released) std::printf("call %zu did not wait\n", at);
    is_released = true;
    releaser.join();
    CHECK(hipDeviceSynchronize());
  }
}

void stuck(bool also_polls) {
  endless_rocproxy_sleep<<<400000, 256, 0, stream>>>();
  CHECK(hipEventRecord(event, stream));
  if (also_polls) {
    std::thread([] {
      while (hipEventQuery(event) == hipErrorNotReady) usleep(1000);
    }).detach();
  }
  CHECK(hipStreamSynchronize(stream));
}

}  // namespace

int main(int count, char** arguments) {
  const std::string scene = arguments[1];
  set_up();
  if (scene == "every_kind") every_kind();
  if (scene == "graph") graph();
  if (scene == "ways") ways();
  if (scene == "polls") polls();
  if (scene == "blocking") blocking(count > 2 ? arguments[2] : "");
  if (scene == "stuck") stuck(true);
  if (scene == "stuck_silently") stuck(false);
}
