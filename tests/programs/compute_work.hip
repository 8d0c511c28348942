// Loops that look like waits and are work, waits that look like work, and reads of what no
// work-item wrote. The argument is the number of rounds of each loop.
#include "hip_program.h"

constexpr int kLanes = 64;

__device__ int peek(int* word) {
  return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Each of the next three kernels has a matrix instruction in each round, and no other.
__device__ void work() {
  asm volatile("v_mfma_f32_4x4x1f32 a[0:3], v0, v0, 0" ::: "a0", "a1", "a2", "a3");
}

extern "C" __global__ void read_own_atomic(int* words, int rounds) {
  int sum = 0;
#pragma nounroll
  for (int round = 0; round < rounds; ++round) {
    sum += atomicAdd(words, 1);
    work();
    sum += peek(words);
  }
  words[1] = sum;
}

extern "C" __global__ void time_a_stream(int* words, int rounds) {
  int sum = 0;
#pragma nounroll
  for (int round = 0; round < rounds; ++round) {
    sum += words[round * kLanes + threadIdx.x] + __builtin_amdgcn_s_memtime();
    work();
  }
  words[1] = sum;
}

// The first lane stays at the table's first entry, and the others go round.
extern "C" __global__ void follow_table(int* words, int rounds) {
  __shared__ int next[kLanes];
  int at = threadIdx.x;
  next[at] = at == 0 ? 0 : at % (kLanes - 1) + 1;
  __syncthreads();
#pragma nounroll
  for (int round = 0; round < rounds; ++round) {
    at = next[at];
    work();
  }
  words[threadIdx.x] = at;
}

// The first wave holds the lock for a few turns, and the second waits for it.
extern "C" __global__ void wait_for_lock(int* lock, int turns) {
  if (threadIdx.x == 0) atomicExch(lock, 1);
  __syncthreads();
  if (threadIdx.x == 0) {
#pragma nounroll
    for (int turn = 0; turn < turns; ++turn) __builtin_amdgcn_s_sleep(1);
    atomicExch(lock, 0);
  }
  if (threadIdx.x != kLanes) return;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
}

// The second wave waits for the first, and looks at an abort flag once in 100 rounds, as RCCL does.
extern "C" __global__ void wait_with_abort_flag(volatile int* words, int turns) {
  if (threadIdx.x == 0) {
#pragma nounroll
    for (int turn = 0; turn < turns; ++turn) __builtin_amdgcn_s_sleep(1);
    words[0] = turns;
  }
  if (threadIdx.x != kLanes) return;
  for (int spins = 1; words[0] != turns; ++spins) {
    if (spins % 100 == 0 && words[1] == -1) return;
  }
}

// It reads and writes a word of its own while it waits for the host.
extern "C" __global__ void wait_with_heartbeat(volatile int* words) {
  while (words[0] == 0) words[1] = words[1] + 1;
}

extern "C" __global__ void find_leftovers(int* found, int index) {
  __shared__ volatile int lds[kLanes];
  volatile int scratch[8];
  int in_register = 0;
  asm volatile("v_or_b32 %0, s70, v30\nv_mov_b32 v30, 1\ns_mov_b32 s70, 2"
               : "=v"(in_register)::"v30", "s70");
  atomicOr(found, in_register | lds[threadIdx.x] | scratch[index]);
  lds[threadIdx.x] = 4;
  scratch[index] = 8;
}

int main(int /*argc*/, char** argv) {
  const int rounds = std::atoi(argv[1]);
  int* words = nullptr;
  CHECK(hipHostMalloc(&words, rounds * kLanes * sizeof(int), hipHostMallocCoherent));
  read_own_atomic<<<1, 1>>>(words, rounds);
  time_a_stream<<<1, kLanes>>>(words, rounds);
  follow_table<<<1, kLanes>>>(words, rounds);
  for (const int turns : {5, 20, 200}) wait_for_lock<<<1, 2 * kLanes>>>(words, turns);
  for (const int turns : {50, 950}) wait_with_abort_flag<<<1, 2 * kLanes>>>(words, turns);
  CHECK(hipDeviceSynchronize());

  words[0] = 0;
  find_leftovers<<<4, kLanes>>>(words, 3);
  CHECK(hipDeviceSynchronize());
  std::printf("leftovers %d\n", words[0]);
  std::fflush(stdout);

  words[0] = 0;
  wait_with_heartbeat<<<1, 1>>>(words);
  __atomic_store_n(words, 1, __ATOMIC_RELEASE);
  CHECK(hipDeviceSynchronize());
}
