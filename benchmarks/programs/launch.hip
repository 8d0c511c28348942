// launch FRAMES [STREAMS]: for each line on stdin, prints the CPU time of a HIP launch in
// nanoseconds, over one burst on each stream. FRAMES of the program's own lie under the launch.
#include <vector>

#include "../../tests/programs/hip_program.h"
#include "measured.h"

constexpr int kBurst = 256;

__global__ void nothing() {}

[[gnu::noinline]] double burst(int frames, hipStream_t stream) {
  if (frames > 1) {
    const volatile double time = burst(frames - 1, stream);  // not a tail call
    return time;
  }
  return measured([&] {
    for (int i = 0; i < kBurst; ++i) nothing<<<1, 1, 0, stream>>>();
  });
}

int main(int argc, char** argv) {
  std::vector<hipStream_t> streams(argc > 2 ? std::atoi(argv[2]) : 1);
  for (size_t i = 1; i < streams.size(); ++i) CHECK(hipStreamCreate(&streams[i]));
  serve_samples([&] {
    double total = 0;
    for (hipStream_t stream : streams) {
      total += burst(std::atoi(argv[1]), stream);
      CHECK(hipDeviceSynchronize());
    }
    return total / (kBurst * streams.size());
  });
}
