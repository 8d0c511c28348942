// Like shmem_driver.cpp, with more steps: shmem_tap [pause | resume | kill | SCENE]...
#define __HIP_PLATFORM_AMD__ 1
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

#include <csignal>
#include <string_view>

#include "../../examples/shmem_standin/standin.h"

void play(const char* scene);

extern const char kVendor[] = "rocSHMEM_v0.0.0_STANDIN";

static void call_roctx(const char* name) {
  reinterpret_cast<int (*)(uint64_t)>(dlsym(RTLD_DEFAULT, name))(0);
}

int main(int count, char** arguments) {
  // A buffer of the program's own, with the size of 32 rings.
  void* buffer = nullptr;
  if (hipHostMalloc(&buffer, 32 * 512 * 192, hipHostMallocCoherent) != hipSuccess) return 1;
  rocshmem::rocshmem_init();
  for (int index = 1; index < count; ++index) {
    const std::string_view step = arguments[index];
    if (step == "pause") {
      call_roctx("roctxProfilerPause");
    } else if (step == "resume") {
      call_roctx("roctxProfilerResume");
    } else if (step == "kill") {
      rocshmem::rocshmem_barrier_all();  // every PE has sent all that it will
      std::raise(SIGKILL);
    } else {
      play(arguments[index]);
    }
  }
  rocshmem::rocshmem_finalize();
  return 0;
}
