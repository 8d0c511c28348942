// Kernels that touch the memory of other GPUs, and of another process.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>

#include "hip_program.h"

extern "C" int roctxRangePushA(const char*) __attribute__((weak));
extern "C" int roctxRangePop() __attribute__((weak));

constexpr size_t kBytes = 4 << 20;

extern "C" __global__ void put(int* to) { to[blockIdx.x * 64 + threadIdx.x] = 7; }

extern "C" __global__ void get(const long* from, long* to) { to[threadIdx.x] = from[threadIdx.x]; }

extern "C" __global__ void get_one(const int* __restrict__ from, int* __restrict__ to) {
  to[threadIdx.x] = *from;
}

extern "C" __global__ void add(int* to) { atomicAdd(to + threadIdx.x, 1); }

// One instruction, whose lanes take turns among four buffers.
extern "C" __global__ void scatter(int* a, int* b, int* c, int* d) {
  int* to = threadIdx.x & 2 ? (threadIdx.x & 1 ? d : c) : (threadIdx.x & 1 ? b : a);
  to[threadIdx.x] = 1;
}

extern "C" __global__ void drip(volatile int* to, int count) {
  for (int at = 0; at < count; ++at) to[at] = at;
}

extern "C" __global__ void await_flag(volatile int* flag, volatile int* started) {
  *started = 1;
  while (*flag == 0) {
  }
  flag[1] = 1;
}

extern "C" __global__ void raise_flag(volatile int* flag) { *flag = 1; }

int* on_gpu(int gpu) {
  int* buffer = nullptr;
  CHECK(hipSetDevice(gpu));
  CHECK(hipMalloc(&buffer, kBytes));
  return buffer;
}

void use_gpu(int gpu, std::initializer_list<int> peers) {
  CHECK(hipSetDevice(gpu));
  for (const int peer : peers) CHECK(hipDeviceEnablePeerAccess(peer, 0));
}

void each_access() {
  int *first = on_gpu(1), *second = on_gpu(1), *third = on_gpu(2), *own = on_gpu(0), *host;
  CHECK(hipHostMalloc(&host, kBytes));
  *host = 0;
  use_gpu(0, {1, 2});
  put<<<1, 64>>>(own);
  put<<<1, 64>>>(host + 64);
  put<<<8192, 64>>>(first);  // enough to be shared among cores
  get<<<1, 100>>>(reinterpret_cast<long*>(first), reinterpret_cast<long*>(third));
  get_one<<<1, 64>>>(first, own);
  add<<<1, 5>>>(third);
  scatter<<<1, 64>>>(first, own, third, second);
  CHECK(hipMemcpyPeer(third, 2, own, 0, 4096));
  await_flag<<<1, 1>>>(second + 1000, host);
  while (*static_cast<volatile int*>(host) == 0) usleep(1000);
  usleep(20000);
  CHECK(hipSetDevice(1));
  raise_flag<<<1, 1>>>(second + 1000);
  CHECK(hipSetDevice(0));
}

// Of the same work, `remote` work-groups go to a peer.
void steps(int remote) {
  int *peer = on_gpu(1), *own = on_gpu(0);
  use_gpu(0, {1});
  for (int step = 0; step < 4; ++step) {
    roctxRangePushA("step");
    for (int launch = 0; launch < 3; ++launch) put<<<1, 64>>>(launch < remote ? peer : own);
    CHECK(hipDeviceSynchronize());
    roctxRangePop();
  }
}

void drips(int count) {
  int* target = on_gpu(0);
  for (const int gpu : {1, 2}) {
    use_gpu(gpu, {0});
    drip<<<1, 1>>>(target, count);
    CHECK(hipDeviceSynchronize());
  }
}

// Both use GPU 0. The child owns the memory.
void processes() {
  int ends[2];
  hipIpcMemHandle_t handle;
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) std::exit(1);
  const bool is_child = fork() == 0;
  close(ends[is_child]);
  const int channel = ends[!is_child];
  int* own = on_gpu(0);
  if (is_child) {
    put<<<1, 64>>>(own);
    CHECK(hipDeviceSynchronize());
    CHECK(hipIpcGetMemHandle(&handle, own));
    std::exit(write(channel, &handle, sizeof handle) < 0 || read(channel, &handle, 1) < 0);
  }
  void* peer = nullptr;
  int version = 0;
  if (read(channel, &handle, sizeof handle) != sizeof handle) std::exit(1);
  CHECK(hipRuntimeGetVersion(&version));
  // HIP 6 changed the value of hipIpcMemLazyEnablePeerAccess.
  CHECK(hipIpcOpenMemHandle(&peer, handle, version < 60000000 ? 0 : 1));
  put<<<3, 64>>>(static_cast<int*>(peer));
  get<<<1, 64>>>(static_cast<long*>(peer), reinterpret_cast<long*>(own));
  CHECK(hipDeviceSynchronize());
  CHECK(hipIpcCloseMemHandle(peer));
  close(channel);
  wait(nullptr);
}

int main(int count, char** arguments) {
  const std::string scene = arguments[1];
  const int number = count > 2 ? std::atoi(arguments[2]) : 0;
  if (scene == "each") each_access();
  if (scene == "steps") steps(number);
  if (scene == "drips") drips(number);
  if (scene == "processes") processes();
  CHECK(hipDeviceSynchronize());
}
