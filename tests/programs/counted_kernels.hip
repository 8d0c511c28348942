// Scenes for the counters of kernels, and for what `status` says of faults and spins. Tests find
// a line by the comment at its end.
#include <unistd.h>

#include <cassert>
#include <chrono>
#include <string>
#include <thread>

#include "hip_program.h"

extern "C" int roctxRangePushA(const char*) __attribute__((weak));
extern "C" int roctxRangePop() __attribute__((weak));

constexpr int kItems = 256;
constexpr int kStarted = 2;  // the flag by which a kernel says that it runs

extern "C" __global__ void add_rows(const float* from, float* to, int rows) {
  float sum = 0;
#pragma nounroll
  for (int row = 0; row < rows; ++row) sum += from[row * kItems + threadIdx.x];
  to[threadIdx.x] = sum;
}

extern "C" __global__ void mark(int* to) { to[blockIdx.x * 64 + threadIdx.x] = 1; }

extern "C" __global__ void stray(int* to, long far) {
  const bool is_wrong = blockIdx.x == 2 && threadIdx.x == 5;
  atomicAdd(to + (is_wrong ? far : 0), 1);  // the stray access
}

extern "C" __global__ void insist(int value) {
  assert(value != threadIdx.x);  // the failed assert
}

extern "C" __global__ void garbled() {
  asm volatile(".long 0xffffffff");  // the unknown instruction
}

extern "C" __global__ void await_flag(volatile int* flag, int* to) {
  flag[kStarted] = 1;
  while (flag[1] == 7) continue;  // the spin
  to[threadIdx.x] = 1;
}

extern "C" __global__ void heartbeat(volatile int* flag) {
  const long start = clock64();
  while (flag[1] == 7 && clock64() - start < 1L << 50) flag[kStarted] = 1;
}

// The compiler reads `flag` only once.
extern "C" __global__ void stuck(int* flag) {
  while (*flag == 7) asm volatile("s_nop 0");  // the endless loop
}

// It does too much between two reads of `stop` to be waiting.
extern "C" __global__ void toil(volatile int* stop, float* to) {
  stop[kStarted] = 1;
  float value = threadIdx.x;
  while (*stop == 0) {
#pragma nounroll
    for (int turn = 0; turn < 10000; ++turn) value = value * 0.5f + turn;
    to[threadIdx.x] = value;
  }
}

namespace {

float* buffer;

// Each step has a launch from each of two sites. The arguments are the rows that they add up.
void steps(int count, int first_rows, int second_rows) {
  for (int step = 0; step < count; ++step) {
    if (roctxRangePushA) roctxRangePushA("step");
    add_rows<<<1, kItems>>>(buffer + kItems, buffer, first_rows);   // the first site
    add_rows<<<1, kItems>>>(buffer + kItems, buffer, second_rows);  // the second site
    CHECK(hipMemset(buffer, 0, kItems));
    CHECK(hipDeviceSynchronize());
    if (roctxRangePop) roctxRangePop();
  }
}

// The waves of each dispatch say which one it is.
void marks(int count, hipStream_t stream = nullptr) {
  for (int at = 0; at < count; ++at) mark<<<1 + at % 5, 64, 0, stream>>>((int*)buffer);
  CHECK(hipDeviceSynchronize());
}

// Runs a kernel until the host sets `flag[at]`, so many milliseconds into it, or before if 0.
template <typename Launch>
void release_after(int milliseconds, int at, Launch launch) {
  int* flag;
  CHECK(hipHostMalloc((void**)&flag, 64, hipHostMallocCoherent));  // the flag
  flag[0] = flag[kStarted] = 0;
  flag[1] = 7;
  std::thread host([=] {
    while (milliseconds != 0 && __atomic_load_n(flag + kStarted, __ATOMIC_ACQUIRE) == 0)
      usleep(1000);
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    __atomic_store_n(flag + at, 1, __ATOMIC_RELEASE);
  });
  if (milliseconds == 0) host.join();
  launch(flag);
  CHECK(hipDeviceSynchronize());
  if (milliseconds != 0) host.join();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scene = argv[1];
  const auto number = [&](int at) { return at < argc ? std::atoi(argv[at]) : 0; };
  CHECK(hipMalloc(&buffer, 4 << 20));  // the buffer
  if (scene == "steps") steps(number(2), number(3), number(4));
  if (scene == "marks") marks(number(2));
  if (scene == "exec") {
    marks(3);
    execl(argv[0], argv[0], "marks", "4", nullptr);
  }
  if (scene == "past") stray<<<4, 64>>>((int*)buffer, -(1L << 32) / 2);
  if (scene == "freed") {
    CHECK(hipFree(buffer));  // the free
    stray<<<1, 64>>>((int*)buffer + 3, 0);
  }
  if (scene == "assert") insist<<<1, 64>>>(9);
  if (scene == "garbled") garbled<<<1, 64>>>();
  if (scene == "spin") {
    release_after(number(2), 1, [](int* flag) { await_flag<<<2, 64>>>(flag, (int*)buffer); });
  }
  if (scene == "beat") release_after(number(2), 1, [](int* flag) { heartbeat<<<1, 64>>>(flag); });
  if (scene == "stuck") release_after(99000, 0, [](int* flag) { stuck<<<1, 64>>>(flag + 1); });
  if (scene == "toil")
    release_after(number(2), 0, [](int* flag) { toil<<<1, 64>>>(flag, buffer); });
  CHECK(hipDeviceSynchronize());
}
