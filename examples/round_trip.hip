// Scrambles a message on one stream, unscrambles it on another, and checks that it came back.
// The check also passes on the simulated GPU, where copies move bytes and kernels do nothing.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#define CHECK(call)                                                    \
  do {                                                                 \
    const hipError_t error = (call);                                   \
    if (error != hipSuccess) {                                         \
      std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
      std::exit(1);                                                    \
    }                                                                  \
  } while (false)

constexpr unsigned kWords = 1 << 16;
constexpr unsigned kBlock = 256;
constexpr unsigned kRounds = 10;

// Each of the two kernels undoes itself.
__global__ void mix(unsigned* words, unsigned key) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  words[i] ^= key * (i + 1);
}

__global__ void reverse_blocks(unsigned* words) {
  __shared__ unsigned tile[kBlock];
  unsigned* block = words + blockIdx.x * kBlock;
  tile[threadIdx.x] = block[threadIdx.x];
  __syncthreads();
  block[threadIdx.x] = tile[kBlock - 1 - threadIdx.x];
}

int main() {
  std::vector<unsigned> message(kWords), result(kWords);
  std::iota(message.begin(), message.end(), 1);
  const size_t bytes = kWords * sizeof(unsigned);

  unsigned *sent, *received;
  hipStream_t sender, receiver;
  hipEvent_t scrambled;
  CHECK(hipMalloc(&sent, bytes));
  CHECK(hipMalloc(&received, bytes));
  CHECK(hipStreamCreate(&sender));
  CHECK(hipStreamCreate(&receiver));
  CHECK(hipEventCreate(&scrambled));

  CHECK(hipMemcpyAsync(sent, message.data(), bytes, hipMemcpyHostToDevice, sender));
  for (unsigned key = 1; key <= kRounds; ++key) {
    mix<<<kWords / kBlock, kBlock, 0, sender>>>(sent, key);
    reverse_blocks<<<kWords / kBlock, kBlock, 0, sender>>>(sent);
  }
  CHECK(hipEventRecord(scrambled, sender));

  // HIP turns the fill and the copy between device buffers into kernels of its own.
  CHECK(hipMemsetAsync(received, 0, bytes, receiver));
  CHECK(hipStreamWaitEvent(receiver, scrambled, 0));
  CHECK(hipMemcpyAsync(received, sent, bytes, hipMemcpyDeviceToDevice, receiver));
  for (unsigned key = kRounds; key >= 1; --key) {
    reverse_blocks<<<kWords / kBlock, kBlock, 0, receiver>>>(received);
    mix<<<kWords / kBlock, kBlock, 0, receiver>>>(received, key);
  }
  CHECK(hipGetLastError());
  CHECK(hipMemcpyAsync(result.data(), received, bytes, hipMemcpyDeviceToHost, receiver));
  CHECK(hipStreamSynchronize(receiver));

  const bool intact = result == message;
  std::printf("%u words came back %s\n", kWords, intact ? "intact" : "DAMAGED");
  return intact ? 0 : 1;
}
