// Ways to use HIP that take other paths through the runtime. Prints the words that it read back.
//   hip_clients pool STREAMS   allocates in stream order, 10 times on each stream
//   hip_clients gpus           works on two GPUs, and copies from one to the other
#include <string>
#include <vector>

#include "hip_program.h"

// Writes to memory that is never read back, so the output is the same on any GPU.
__global__ void mark(int* scratch) { scratch[threadIdx.x] = 1; }

constexpr size_t kCount = 1 << 16;
constexpr size_t kBytes = kCount * sizeof(int);

void use_pool(int stream_count) {
  std::vector<hipStream_t> streams(stream_count);
  for (hipStream_t& stream : streams) CHECK(hipStreamCreate(&stream));
  int* last;
  CHECK(hipHostMalloc(&last, stream_count * sizeof(int)));
  for (int step = 1; step <= 10; ++step) {
    for (int s = 0; s < stream_count; ++s) {
      int* memory;
      CHECK(hipMallocAsync(reinterpret_cast<void**>(&memory), kBytes, streams[s]));
      CHECK(hipMemsetD32Async(memory, 100 * s + step, kCount, streams[s]));
      mark<<<s + 1, 64, 0, streams[s]>>>(memory + 64);
      CHECK(hipMemcpyAsync(last + s, memory, sizeof(int), hipMemcpyDeviceToHost, streams[s]));
      CHECK(hipFreeAsync(memory, streams[s]));
    }
  }
  CHECK(hipDeviceSynchronize());
  for (int s = 0; s < stream_count; ++s) std::printf("%d\n", last[s]);
}

void use_two_gpus() {
  int* memory[2];
  for (int gpu = 0; gpu < 2; ++gpu) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipMalloc(&memory[gpu], kBytes));
    CHECK(hipMemsetD32(memory[gpu], 40 + gpu, kCount));
    for (int launch = 0; launch < 5 + 2 * gpu; ++launch) mark<<<gpu + 1, 64>>>(memory[gpu] + 64);
    CHECK(hipDeviceSynchronize());
  }
  CHECK(hipMemcpyPeer(memory[1], 1, memory[0], 0, kBytes));
  CHECK(hipDeviceSynchronize());
  int first;
  CHECK(hipMemcpy(&first, memory[1], sizeof first, hipMemcpyDeviceToHost));
  std::printf("%d\n", first);
}

int main(int, char** argv) {
  if (std::string(argv[1]) == "pool") {
    use_pool(std::atoi(argv[2]));
  } else {
    use_two_gpus();
  }
}
