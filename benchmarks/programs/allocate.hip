// For each line on stdin, prints the nanoseconds to allocate and free pinned memory, over one
// burst. The size is one that rocSHMEM's rings could have, which is the tap's worst case.
#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>

constexpr int kBurst = 16;
constexpr size_t kRingBytes = 98304;

int main() {
  while (std::getchar() != EOF) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kBurst; ++i) {
      void* memory = nullptr;
      if (hipHostMalloc(&memory, 32 * kRingBytes, hipHostMallocCoherent) != hipSuccess) return 1;
      if (hipHostFree(memory) != hipSuccess) return 1;
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    std::printf("%f\n", took.count() / kBurst);
    std::fflush(stdout);
  }
}
