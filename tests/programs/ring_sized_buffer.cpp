// Loads HIP privately, and allocates a buffer that has the size of rocSHMEM's rings.
#include <dlfcn.h>

#include <cstdio>

int main() {
  void* hip = dlopen("libamdhip64.so", RTLD_NOW | RTLD_LOCAL);
  auto* allocate = reinterpret_cast<int (*)(void**, size_t, unsigned)>(dlsym(hip, "hipHostMalloc"));
  void* buffer = nullptr;
  std::printf("%d\n", allocate(&buffer, 32 * 512 * 192, 0x40000000));
}
