// Orders work in the ways that HIP offers, and prints what the host then finds.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                  \
  if (const hipError_t error = (call); error != hipSuccess) {        \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
    std::exit(1);                                                    \
  }

__global__ void nothing() {}

hipStream_t stream;
int* host;

void timed_kernels() {
  hipEvent_t start, end;
  float milliseconds = 0;
  CHECK(hipEventCreate(&start));
  CHECK(hipEventCreate(&end));
  CHECK(hipEventRecord(start, stream));
  for (int i = 0; i < 10; ++i) nothing<<<1, 1, 0, stream>>>();
  CHECK(hipEventRecord(end, stream));
  CHECK(hipEventSynchronize(end));
  CHECK(hipEventElapsedTime(&milliseconds, start, end));
  std::printf("%f\n", milliseconds);
}

void graph(void* device) {
  hipGraph_t captured;
  hipGraphExec_t executable;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMemsetAsync(device, 5, sizeof *host, stream));
  nothing<<<1, 1, 0, stream>>>();
  CHECK(hipMemcpyAsync(host, device, sizeof *host, hipMemcpyDeviceToHost, stream));
  CHECK(hipStreamEndCapture(stream, &captured));
  CHECK(hipGraphInstantiate(&executable, captured, nullptr, nullptr, 0));
  CHECK(hipGraphLaunch(executable, stream));
  CHECK(hipStreamSynchronize(stream));
  std::printf("graph %#x\n", *host);
}

void values() {
  uint64_t* gate = nullptr;
  CHECK(hipExtMallocWithFlags(reinterpret_cast<void**>(&gate), 8, hipMallocSignalMemory));
  host[0] = host[1] = 1;
  *gate = 0;
  CHECK(hipStreamWaitValue64(stream, gate, 3, hipStreamWaitValueEq, UINT64_MAX));
  CHECK(hipStreamWriteValue32(stream, host, 42, 0));
  std::printf("held %d\n", hipStreamQuery(stream) == hipErrorNotReady);
  __atomic_store_n(gate, 3, __ATOMIC_RELEASE);
  CHECK(hipStreamSynchronize(stream));
  std::printf("written %d %d\n", host[0], host[1]);
}

void fill_and_read(const char* what, void* memory) {
  CHECK(hipMemsetAsync(memory, 1, sizeof *host, stream));
  CHECK(hipMemcpyAsync(host, memory, sizeof *host, hipMemcpyDefault, stream));
  CHECK(hipStreamSynchronize(stream));
  std::printf("%s %#x\n", what, *host);
}

int main() {
  void* memory = nullptr;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipHostMalloc(&host, 4096));
  timed_kernels();
  CHECK(hipMalloc(&memory, 4096));
  graph(memory);
  values();
  CHECK(hipMallocManaged(&memory, 4096));
  fill_and_read("managed", memory);
  CHECK(hipMallocAsync(&memory, 4096, stream));
  fill_and_read("pooled", memory);
  std::printf("too large %s\n", hipGetErrorName(hipMalloc(&memory, size_t{17} << 30)));
}
