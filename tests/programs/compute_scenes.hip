// Kernels that wait, call the host or fail. The arguments name the scenes to play, and each scene
// prints its name and what the host then finds.
#include <hip/hip_runtime.h>
// It needs the header above.
#include <hip/hip_cooperative_groups.h>
#include <unistd.h>

#include <cassert>
#include <chrono>
#include <map>
#include <string>

#include "hip_program.h"

constexpr int kRounds = 5;
int* shared;  // host memory that every GPU reaches
int* device;

__device__ void await(int* flag, int value) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != value) {
  }
}

__device__ void announce(int* flag, int value) {
  __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Two players count up in turn.
__global__ void play(int* ball, int player) {
  for (int turn = player; turn < 2 * kRounds; turn += 2) {
    await(ball, turn);
    announce(ball, turn + 1);
  }
}

// Each work-group waits for the one after it. All of them fit on a GPU at once.
__global__ void wait_for_later_group(int* count) {
  if (threadIdx.x != 0) return;
  const int turn = gridDim.x - 1 - blockIdx.x;
  await(count, turn);
  announce(count, turn + 1);
}

__global__ void wait_for_later_wave(int* out) {
  __shared__ volatile int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const int turn = (blockDim.x - 1 - threadIdx.x) / 64;
  if (threadIdx.x % 64 != 0) return;
  while (count != turn) {
  }
  count = turn + 1;
  if (threadIdx.x == 0) atomicAdd(out, count);
}

// The holder works long enough to be suspended. There are more work-groups than fit at once.
__global__ void take_lock(int* words) {
  if (threadIdx.x % 64 != 0) return;
  volatile int* total = words;
  while (atomicCAS(&words[1], 0, 1) != 0) __builtin_amdgcn_s_sleep(1);
  __threadfence();
  const int before = *total;
  for (int i = 0; i < (blockIdx.x % 100 == 0 ? 20000 : 1); ++i) asm volatile("s_nop 0");
  *total = before + 1;
  __threadfence();
  atomicExch(&words[1], 0);
}

// Each round passes every value on to the work-group before.
__global__ void rotate(int* values) {
  const auto grid = cooperative_groups::this_grid();
  for (int round = 0; round < kRounds; ++round) {
    const int next = values[(blockIdx.x + 1) % gridDim.x];
    grid.sync();
    if (threadIdx.x == 0) values[blockIdx.x] = next + blockIdx.x;
    grid.sync();
  }
}

__global__ void delay(uint64_t ticks) {
  const uint64_t start = __builtin_amdgcn_s_memrealtime();
  while (__builtin_amdgcn_s_memrealtime() - start < ticks) {
  }
}

// How much a work-group does depends on what others have stored, with no order among them.
__global__ void race(int* words) {
  const int seen = words[1 + blockIdx.x * 7 % 64];
  unsigned hash = seen;
  for (int i = 0; i < 50 + seen % 200; ++i) hash = hash * 31 + (hash >> 7);
  words[1 + blockIdx.x % 64] = (hash + blockIdx.x) % 1000;
  if (blockIdx.x == gridDim.x - 1) words[0] = seen;
}

__global__ void print() {
  if (threadIdx.x % 64 == 1) printf("%s %u %.2f\n", "lane", blockIdx.x * 128 + threadIdx.x, 0.25);
}

__global__ void allocate(int* total) {
  const int count = 1 + threadIdx.x % 5;
  auto* volatile words = static_cast<int*>(malloc(count * sizeof(int)));
  for (int i = 0; i < count; ++i) words[i] = threadIdx.x;
  __syncthreads();
  for (int i = 0; i < count; ++i) atomicAdd(total, words[i]);
  free(words);
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); }
__global__ void read_wildly(int* from, int* to) { *to = *from; }
__global__ void write_wildly(int* to) { *to = 1; }
__global__ void jump_wildly(void (*to)()) { to(); }
__global__ void meet_unknown(int* after) {
  asm volatile(".long 0xbfff0000" ::: "memory");
  *after = 1;
}

int first_word() {
  int word = 0;
  CHECK(hipMemcpy(&word, device, sizeof word, hipMemcpyDeviceToHost));
  return word;
}

hipStream_t new_stream() {
  hipStream_t stream = nullptr;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

int with_host() {
  play<<<1, 1>>>(shared, 1);
  (void)hipStreamQuery(nullptr);
  for (int turn = 0; turn < 2 * kRounds; turn += 2) {
    while (__atomic_load_n(shared, __ATOMIC_ACQUIRE) != turn) usleep(100);
    __atomic_store_n(shared, turn + 1, __ATOMIC_RELEASE);
  }
  CHECK(hipDeviceSynchronize());
  return *shared;
}

int with_stream() {
  const hipStream_t streams[] = {new_stream(), new_stream()};
  play<<<1, 1, 0, streams[1]>>>(device, 1);
  play<<<1, 1, 0, streams[0]>>>(device, 0);
  CHECK(hipDeviceSynchronize());
  return first_word();
}

int with_gpu() {
  for (const int gpu : {1, 0}) {
    CHECK(hipSetDevice(gpu));
    play<<<1, 1>>>(shared, gpu);
  }
  for (const int gpu : {1, 0}) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipDeviceSynchronize());
  }
  return *shared;
}

int grid_sync() {
  void* arguments[] = {&device};
  CHECK(hipLaunchCooperativeKernel(reinterpret_cast<void*>(rotate), 8, 128, arguments, 0, nullptr));
  CHECK(hipDeviceSynchronize());
  return first_word();
}

int waited_for_clock() {
  const auto start = std::chrono::steady_clock::now();
  delay<<<2, 64>>>(2'000'000);  // at 100 MHz
  CHECK(hipDeviceSynchronize());
  return std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(20);
}

template <typename... Parameters, typename... Arguments>
int launch(void (*kernel)(Parameters...), int groups, int size, Arguments... arguments) {
  kernel<<<groups, size>>>(arguments...);
  CHECK(hipDeviceSynchronize());
  return first_word();
}

int main(int argc, char** argv) {
  constexpr uintptr_t kWild = 0x123456000;
  const std::map<std::string, int (*)()> scenes = {
      {"host", with_host},
      {"stream", with_stream},
      {"gpu", with_gpu},
      {"later_group", [] { return launch(wait_for_later_group, 32, 256, device); }},
      {"later_wave", [] { return launch(wait_for_later_wave, 3, 1024, device); }},
      {"lock", [] { return launch(take_lock, 300, 128, device); }},
      {"grid_sync", grid_sync},
      {"clock", waited_for_clock},
      {"race", [] { return launch(race, 2000, 64, device); }},
      {"printf", [] { return launch(print, 2, 128); }},
      {"malloc", [] { return launch(allocate, 2, 96, device); }},
      {"true_assert", [] { return launch(insist, 1, 64, 64); }},
      {"false_assert", [] { return launch(insist, 1, 64, 63); }},
      {"read", [] { return launch(read_wildly, 1, 1, reinterpret_cast<int*>(kWild), device); }},
      {"write", [] { return launch(write_wildly, 1, 1, reinterpret_cast<int*>(kWild)); }},
      {"jump", [] { return launch(jump_wildly, 1, 1, reinterpret_cast<void (*)()>(kWild)); }},
      {"unknown", [] { return launch(meet_unknown, 1, 1, device); }},
  };
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // so that a hang shows how far the program got
  CHECK(hipHostMalloc(&shared, sizeof *shared, hipHostMallocCoherent | hipHostMallocPortable));
  CHECK(hipMalloc(&device, 1024));
  for (int i = 1; i < argc; ++i) {
    *shared = 0;
    CHECK(hipMemset(device, 0, 1024));
    CHECK(hipDeviceSynchronize());
    std::printf("%s %d\n", argv[i], scenes.at(argv[i])());
  }
}
