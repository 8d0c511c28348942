// Usage: numbered_steps SCENE. Twelve steps, in each of which `forward` and, on another thread,
// `backward` have as many workgroups as the step's number plus one.
#include <dlfcn.h>

#include <cstdio>
#include <future>
#include <string>
#include <thread>

#include "hip_program.h"

__global__ void forward() {}
__global__ void backward() {}
__global__ void between() {}

template <class... Arguments>
void roctx(const char* name, Arguments... arguments) {
  reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

void pause_all() { roctx("roctxProfilerPause", uint64_t{0}); }
void resume_all() { roctx("roctxProfilerResume", uint64_t{0}); }

void wait_for_line() {
  std::puts("waiting");
  std::fflush(stdout);
  std::getchar();
}

// Steps 0 and 1 are open at once, on two threads. A third thread helps during step 1.
void side_by_side() {
  std::promise<void> begun, sent;
  roctx("roctxRangePushA", "step");
  std::thread other([&] {
    roctx("roctxRangePushA", "step");
    begun.set_value();
    sent.get_future().wait();
    forward<<<2, 1>>>();
    std::thread([] { backward<<<2, 1>>>(); }).join();
    roctx("roctxRangePop");
  });
  begun.get_future().wait();
  forward<<<1, 1>>>();
  roctx("roctxRangePop");
  between<<<1, 1>>>();
  sent.set_value();
  other.join();
}

int main(int, char** argv) {
  const std::string scene = argv[1];
  constexpr size_t kBytes = 1 << 20;
  void *device = nullptr, *host = nullptr;
  CHECK(hipMalloc(&device, kBytes));
  CHECK(hipHostMalloc(&host, kBytes));
  between<<<1, 1>>>();
  CHECK(hipDeviceSynchronize());
  if (scene == "side") {
    side_by_side();
    return hipDeviceSynchronize();
  }
  // "pause" records steps 3 to 7 whole, and 2, 8 and 9 in part.
  if (scene == "pause") pause_all();
  for (int step = 0; step < 12; ++step) {
    if (scene == "ask" && step == 4) wait_for_line();
    roctx("roctxRangePushA", step % 2 == 0 ? "even" : "odd");
    roctx("roctxRangePushA", "step");
    forward<<<step + 1, 1>>>();
    if (scene == "pause" && (step == 8 || step == 9)) pause_all();
    if (scene == "ask" && step == 8) wait_for_line();
    std::thread([=] { backward<<<step + 1, 1>>>(); }).join();
    if (scene == "pause" && (step == 2 || step == 8)) resume_all();
    CHECK(hipMemcpy(host, device, kBytes, hipMemcpyDeviceToHost));
    CHECK(hipDeviceSynchronize());
    roctx("roctxRangePop");
    roctx("roctxRangePop");
    between<<<1, 1>>>();
    CHECK(hipDeviceSynchronize());
  }
}
