// For each line on stdin, prints the CPU time of a HIP launch in nanoseconds, over one burst.
// argv[1] is how many of the program's own frames lie under the launch.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

constexpr int kBurst = 256;

__global__ void nothing() {}

double cpu_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

[[gnu::noinline]] double burst(int frames) {
  if (frames > 1) {
    const volatile double time = burst(frames - 1);  // not a tail call
    return time;
  }
  const double start = cpu_nanoseconds();
  for (int i = 0; i < kBurst; ++i) nothing<<<1, 1>>>();
  return (cpu_nanoseconds() - start) / kBurst;
}

int main(int /*argc*/, char** argv) {
  while (std::getchar() != EOF) {
    const double time = burst(std::atoi(argv[1]));
    if (hipDeviceSynchronize() != hipSuccess) return 1;
    std::printf("%f\n", time);
    std::fflush(stdout);
  }
}
