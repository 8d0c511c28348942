// A program that embeds Python: python_host LIBPYTHON SCRIPT. It launches before it has loaded
// Python, from the script, from a thread that Python does not know, and after Python has ended.
// Each launch has a grid of its own.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <thread>

#include "hip_program.h"

__global__ void nothing() {}

static std::atomic<long> polls{0};

extern "C" [[gnu::noinline]] void launch(int grid) {
  nothing<<<grid, 1>>>();  // site: launch
  CHECK(hipGetLastError());
}

extern "C" void launch_on_a_thread(int grid) { std::thread(launch, grid).join(); }

// For a daemon thread, whose state Python frees under it.
extern "C" void poll_forever() {
  for (;; ++polls) (void)hipStreamQuery(nullptr);
}

extern "C" void wait_for_polls() {
  for (const long enough = polls + 100; polls < enough;) usleep(100);
}

int main(int, char** argv) {
  launch(1);
  void* python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (python == nullptr) return std::puts(dlerror());
  const auto call = [&](const char* name, const char* argument = nullptr) {
    return reinterpret_cast<int (*)(const char*)>(dlsym(python, name))(argument);
  };
  launch(2);
  call("Py_Initialize");
  const std::string source = std::string("import runpy; runpy.run_path('") + argv[2] + "')";
  if (call("PyRun_SimpleString", source.c_str()) != 0 || call("Py_FinalizeEx") != 0) return 1;
  wait_for_polls();
  launch(3);
  CHECK(hipDeviceSynchronize());
  _exit(0);  // HIP's destructors would not wait for the daemon thread
}
