// Moves bytes in every way that HIP offers, and prints whether each arrived.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                  \
  if (const hipError_t error = (call); error != hipSuccess) {        \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
    std::exit(1);                                                    \
  }

using Bytes = std::vector<unsigned char>;
constexpr size_t kLargest = 5 << 20;
constexpr size_t kGuard = 16;
constexpr size_t kSizes[] = {8, 13, 4096, 100003, kLargest};

__device__ int variable = 7;
__global__ void overwrite(unsigned char* data) { *data = 99; }

Bytes pattern(kLargest);
unsigned char *first, *second, *pinned;

Bytes download(const void* device, size_t size) {
  Bytes bytes(size);
  CHECK(hipMemcpy(bytes.data(), device, size, hipMemcpyDeviceToHost));
  return bytes;
}

// Checks that `write` changes exactly the bytes that it should, at two alignments.
template <class Write, class Expect>
bool at_every_size(Write write, Expect expect) {
  for (const size_t size : kSizes) {
    for (const size_t skew : {0, 3}) {
      Bytes wanted(size + kGuard, 0xee);
      CHECK(hipMemcpy(second, wanted.data(), wanted.size(), hipMemcpyHostToDevice));
      write(second + skew, size);
      expect(&wanted[skew], size);
      if (download(second, wanted.size()) != wanted) return false;
    }
  }
  return true;
}

bool copies_from(const void* source) {
  return at_every_size(
      [&](auto to, size_t size) { CHECK(hipMemcpy(to, source, size, hipMemcpyDefault)); },
      [](auto to, size_t size) { std::copy_n(pattern.begin(), size, to); });
}

bool fills() {
  return at_every_size([](auto to, size_t size) { CHECK(hipMemset(to, 5, size)); },
                       [](auto to, size_t size) { std::fill_n(to, size, 5); });
}

bool copies_rectangle(const void* source, size_t width) {
  Bytes wanted(1024);
  CHECK(hipMemset(second, 0, wanted.size()));
  CHECK(hipMemcpy2D(second, 128, source, 256, width, 8, hipMemcpyDefault));
  CHECK(hipMemset2D(second + 64, 128, 9, 16, 8));
  for (size_t row = 0; row < 8; ++row) {
    std::copy_n(&pattern[row * 256], width, &wanted[row * 128]);
    std::fill_n(&wanted[row * 128 + 64], 16, 9);
  }
  return download(second, wanted.size()) == wanted;
}

bool event_follows_copy() {
  hipEvent_t event;
  CHECK(hipEventCreate(&event));
  std::fill_n(pinned, kLargest, 0);
  CHECK(hipMemcpyAsync(pinned, first, kLargest, hipMemcpyDeviceToHost, nullptr));
  CHECK(hipEventRecord(event, nullptr));
  CHECK(hipEventSynchronize(event));
  return std::equal(pattern.rbegin(), pattern.rend(), std::reverse_iterator(pinned + kLargest));
}

bool reads_variable() {
  int value = 0;
  CHECK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(variable), sizeof value));
  return value == 7;
}

bool kernel_computes_nothing() {
  overwrite<<<1, 1>>>(first);
  CHECK(hipGetLastError());
  return download(first, 1)[0] == pattern[0];
}

// Passes the pattern from each GPU to the next.
bool copies_between_gpus(int gpus) {
  void* from = first;
  for (int gpu = 1; gpu < gpus; ++gpu) {
    void* to = nullptr;
    CHECK(hipSetDevice(gpu));
    CHECK(hipDeviceEnablePeerAccess(gpu - 1, 0));
    CHECK(hipMalloc(&to, kLargest));
    CHECK(hipMemcpyPeer(to, gpu, from, gpu - 1, kLargest));
    CHECK(hipDeviceSynchronize());
    from = to;
  }
  return download(from, kLargest) == pattern;
}

void report(const char* what, bool right) { std::printf("%s: %s\n", what, right ? "ok" : "WRONG"); }

int main() {
  int gpus = 0;
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceCount(&gpus));
  CHECK(hipGetDeviceProperties(&properties, 0));
  std::printf("%d x %s\n", gpus, properties.gcnArchName);

  for (size_t i = 0; i < kLargest; ++i) pattern[i] = i * 7 + (i >> 9);
  CHECK(hipMalloc(&first, kLargest));
  CHECK(hipMalloc(&second, kLargest + kGuard));
  CHECK(hipHostMalloc(&pinned, kLargest));
  CHECK(hipMemcpy(first, pattern.data(), kLargest, hipMemcpyHostToDevice));
  std::copy(pattern.begin(), pattern.end(), pinned);

  report("pageable", copies_from(pattern.data()));
  report("pinned", copies_from(pinned));
  report("device", copies_from(first));
  report("fill", fills());
  report("rectangle", copies_rectangle(first, 48) && copies_rectangle(first, 47));
  report("pinned rectangle", copies_rectangle(pinned, 48));
  report("event", event_follows_copy());
  report("variable", reads_variable());
  report("kernel", kernel_computes_nothing());
  report("peers", copies_between_gpus(gpus));
}
