// Eight kinds of kernel, each beside the same work compiled for the host. For each it prints its
// name, the least CPU time and elapsed time of a launch, and the host's least CPU time, in seconds.
// Arguments: the number of rounds, and optionally the one kernel to run.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <vector>

constexpr int kGroup = 256;
constexpr int kCount = 1 << 20;
constexpr int kWidth = 1024;  // of the stencil's field
constexpr int kSide = 256;    // of the matrices
constexpr int kTile = 16;

__device__ int item() { return blockIdx.x * kGroup + threadIdx.x; }

__host__ __device__ inline float stream_at(const float* in, int i) {
  return 2.5f * in[i] + in[i + kCount];
}

__host__ __device__ inline float stencil_at(const float* in, int i) {
  const float* centre = in + kWidth + i;
  return 0.5f * centre[0] + 0.125f * (centre[-1] + centre[1] + centre[-kWidth] + centre[kWidth]);
}

__host__ __device__ inline float transcendental_at(const float* in, int i) {
  const float x = in[i];
  return expf(-x) * sinf(3 * x) + logf(1 + x) / sqrtf(1 + x * x);
}

// The steps of Collatz's sequence, whose number differs from lane to lane.
__host__ __device__ inline float divergent_at(const float* in, int i) {
  int steps = 0;
  for (unsigned n = 1 + static_cast<unsigned>(in[i] * 9999); n != 1; ++steps) {
    n = n % 2 ? 3 * n + 1 : n / 2;
  }
  return steps;
}

__global__ void streaming(const float* in, float* out) { out[item()] = stream_at(in, item()); }
__global__ void stencil(const float* in, float* out) { out[item()] = stencil_at(in, item()); }
__global__ void divergent(const float* in, float* out) { out[item()] = divergent_at(in, item()); }
__global__ void transcendental(const float* in, float* out) {
  out[item()] = transcendental_at(in, item());
}

__global__ void lds_product(const float* in, float* out) {
  __shared__ float a[kTile][kTile], b[kTile][kTile];
  const int x = threadIdx.x % kTile, y = threadIdx.x / kTile;
  const int column = blockIdx.x % (kSide / kTile) * kTile + x;
  const int row = blockIdx.x / (kSide / kTile) * kTile + y;
  float sum = 0;
  for (int start = 0; start < kSide; start += kTile) {
    a[y][x] = in[row * kSide + start + x];
    b[y][x] = in[kCount + (start + y) * kSide + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a[y][k] * b[k][x];
    __syncthreads();
  }
  out[row * kSide + column] = sum;
}

// Each wave makes one tile.
__global__ void mfma_product(const float* in, float* out) {
#ifdef __HIP_DEVICE_COMPILE__
  using Floats = float __attribute__((ext_vector_type(4)));
  const int tile = item() / 64, x = item() % kTile, y = item() % 64 / kTile;
  const int column = tile % (kSide / kTile) * kTile, row = tile / (kSide / kTile) * kTile;
  Floats sum = {};
  for (int k = y; k < kSide + y; k += 4) {
    const float a = in[(row + x) * kSide + k], b = in[kCount + k * kSide + column + x];
    sum = __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, sum, 0, 0, 0);
  }
  for (int i = 0; i < 4; ++i) out[(row + 4 * y + i) * kSide + column + x] = sum[i];
#endif
}

__global__ void reduction(const float* in, float* out) {
  __shared__ float of_wave[kGroup / 64];
  float sum = in[item()];
  for (int distance = 32; distance > 0; distance /= 2) sum += __shfl_down(sum, distance);
  if (threadIdx.x % 64 == 0) of_wave[threadIdx.x / 64] = sum;
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = of_wave[0] + of_wave[1] + of_wave[2] + of_wave[3];
}

__global__ void scan(const float* in, float* out) {
  __shared__ float sums[kGroup];
  float sum = in[item()];
  for (unsigned distance = 1; distance < kGroup; distance *= 2) {
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= distance) sum += sums[threadIdx.x - distance];
    __syncthreads();
  }
  out[item()] = sum;
}

template <float (*at)(const float*, int)>
void map_on_host(const float* __restrict in, float* __restrict out, int count) {
  for (int i = 0; i < count; ++i) out[i] = at(in, i);
}

void product_on_host(const float* __restrict in, float* __restrict out, int count) {
  std::fill_n(out, count, 0.0f);
  for (int row = 0; row < kSide; ++row) {
    for (int k = 0; k < kSide; ++k) {
      const float a = in[row * kSide + k];
      for (int x = 0; x < kSide; ++x) out[row * kSide + x] += a * in[kCount + k * kSide + x];
    }
  }
}

void reduction_on_host(const float* __restrict in, float* __restrict out, int count) {
#pragma clang fp reassociate(on)
  for (int group = 0; group < count; ++group) {
    float sum = 0;
    for (int i = 0; i < kGroup; ++i) sum += in[group * kGroup + i];
    out[group] = sum;
  }
}

void scan_on_host(const float* __restrict in, float* __restrict out, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i) out[i] = sum = (i % kGroup ? sum : 0) + in[i];
}

struct Workload {
  const char* name;
  void (*kernel)(const float*, float*);
  void (*on_host)(const float*, float*, int);
  int items;
  int results;
};

const Workload kWorkloads[] = {
    {"streaming", streaming, map_on_host<stream_at>, kCount, kCount},
    {"stencil", stencil, map_on_host<stencil_at>, kCount, kCount},
    {"lds_product", lds_product, product_on_host, kSide* kSide, kSide* kSide},
    {"reduction", reduction, reduction_on_host, kCount / 2, kCount / 2 / kGroup},
    {"scan", scan, scan_on_host, kCount / 4, kCount / 4},
    {"transcendental", transcendental, map_on_host<transcendental_at>, kCount / 4, kCount / 4},
    {"divergent", divergent, map_on_host<divergent_at>, kCount / 32, kCount / 32},
    {"mfma_product", mfma_product, product_on_host, kSide* kSide / 4, kSide* kSide},
};

double seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

struct Best {
  double cpu = INFINITY;
  double elapsed = INFINITY;

  template <typename Work>
  void time(Work work) {
    const double cpu_start = seconds(CLOCK_PROCESS_CPUTIME_ID), start = seconds(CLOCK_MONOTONIC);
    work();
    elapsed = std::min(elapsed, seconds(CLOCK_MONOTONIC) - start);
    cpu = std::min(cpu, seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_start);
  }
};

void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorString(error));
  std::exit(1);
}

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? std::atoi(argv[1]) : 5;
  std::vector<float> input(2 * kCount), expected(kCount), found(kCount);
  for (float& value : input) value = drand48();
  float *in = nullptr, *out = nullptr;
  check(hipMalloc(&in, input.size() * sizeof(float)));
  check(hipMalloc(&out, kCount * sizeof(float)));
  check(hipMemcpy(in, input.data(), input.size() * sizeof(float), hipMemcpyHostToDevice));

  for (const Workload& work : kWorkloads) {
    if (argc > 2 && std::string(argv[2]) != work.name) continue;
    Best device, host;
    for (int round = 0; round < rounds; ++round) {
      device.time([&] {
        hipLaunchKernelGGL(work.kernel, work.items / kGroup, kGroup, 0, 0, in, out);
        check(hipDeviceSynchronize());
      });
      host.time([&] { work.on_host(input.data(), expected.data(), work.results); });
    }
    check(hipMemcpy(found.data(), out, work.results * sizeof(float), hipMemcpyDeviceToHost));
    for (int i = 0; i < work.results; ++i) {
      if (std::abs(found[i] - expected[i]) <= 1e-4f * (1 + std::abs(expected[i]))) continue;
      std::fprintf(stderr, "%s: result %d is %g, not %g\n", work.name, i, found[i], expected[i]);
      return 1;
    }
    std::printf("%s %g %g %g\n", work.name, device.cpu, device.elapsed, host.cpu);
  }
}
