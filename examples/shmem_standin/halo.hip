// A halo exchange on the rocSHMEM STAND-IN of this folder, not on rocSHMEM. docs/rocshmem.md says
// how to build and trace it.
//
// The PEs form a ring, and each owns a strip of a grid. In each step one kernel sends the strip's
// edge rows to the two neighbours, and another relaxes the strip. The CPU checks the result.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "device.h"

using namespace rocshmem;
using standin::Context;

constexpr int kWidth = 1024;
constexpr int kHeight = 4;  // a strip also has a halo row above these, and one below
constexpr int kCells = kHeight * kWidth;
constexpr int kSteps = 10;
constexpr size_t kRowBytes = kWidth * sizeof(long);

constexpr long relaxed(long above, long own, long below) { return (above + 2 * own + below) / 4; }

__global__ void exchange(const Context* contexts, long* strip) {
  const Context& ctx = contexts[0];
  const int above = (ctx.my_pe + ctx.pes - 1) % ctx.pes, below = (ctx.my_pe + 1) % ctx.pes;
  rocshmem_ctx_putmem_nbi_wg(ctx, strip + kWidth + kCells, strip + kWidth, kRowBytes, above);
  if (threadIdx.x < warpSize) {
    rocshmem_ctx_putmem_nbi_wave(ctx, strip, strip + kCells, kRowBytes, below);
  }
  rocshmem_ctx_barrier_all_wg(ctx);
}

__global__ void relax(const long* before, long* after) {
  const int cell = (blockIdx.x + 1) * kWidth + threadIdx.x;
  after[cell] = relaxed(before[cell - kWidth], before[cell], before[cell + kWidth]);
}

// Each thread adds a row to PE 0's total. Then every PE fetches that.
__global__ void add_up(const Context* contexts, const long* strip, long* total) {
  const Context& ctx = contexts[0];
  long sum = 0;
  for (int column = 0; column < kWidth; ++column) sum += strip[(threadIdx.x + 1) * kWidth + column];
  rocshmem_ctx_long_atomic_fetch_add(ctx, total, sum, 0);
  rocshmem_ctx_sync_all_wg(ctx);
  if (threadIdx.x == 0) total[1] = rocshmem_ctx_long_g(ctx, total, 0);
}

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "halo: %s\n", hipGetErrorString(error));
  std::exit(1);
}

static long* symmetric(size_t count) {
  return static_cast<long*>(rocshmem_malloc(count * sizeof(long)));
}

static std::vector<long> relaxed_on_cpu(std::vector<long> grid) {
  const size_t cells = grid.size();
  for (int step = 0; step < kSteps; ++step) {
    const std::vector<long> old = grid;
    for (size_t at = 0; at < cells; ++at) {
      grid[at] = relaxed(old[(at + cells - kWidth) % cells], old[at], old[(at + kWidth) % cells]);
    }
  }
  return grid;
}

int main() {
  rocshmem_init();
  const int me = rocshmem_my_pe(), pes = rocshmem_n_pes();
  long* strips[] = {symmetric(kCells + 2 * kWidth), symmetric(kCells + 2 * kWidth)};
  long* total = symmetric(2);
  long* right = symmetric(2);
  std::vector<long> grid(kCells * pes);
  for (size_t cell = 0; cell < grid.size(); ++cell) grid[cell] = cell * cell % 1000003;
  check(hipMemcpy(strips[0] + kWidth, &grid[me * kCells], kHeight * kRowBytes, hipMemcpyDefault));

  // With two strips, a neighbour that is a step ahead cannot overwrite a halo that is in use.
  for (int step = 0; step < kSteps; ++step) {
    exchange<<<1, 128>>>(standin::contexts(), strips[step % 2]);
    relax<<<kHeight, kWidth>>>(strips[step % 2], strips[1 - step % 2]);
  }
  const long* result = strips[kSteps % 2];
  add_up<<<1, kHeight>>>(standin::contexts(), result, total);
  check(hipDeviceSynchronize());

  grid = relaxed_on_cpu(grid);
  for (int cell = 0; cell < kCells; ++cell) {
    right[0] += result[kWidth + cell] == grid[me * kCells + cell];
  }
  rocshmem_ctx_long_sum_reduce(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD, right + 1, right, 1);
  const bool adds_up = total[1] == std::accumulate(grid.begin(), grid.end(), 0L);
  const bool passed = adds_up && right[1] == kCells * pes;
  if (me == 0) {
    std::printf("Stand-in: %ld of %d cells are right, and their sum is %s\n", right[1],
                kCells * pes, adds_up ? "right" : "wrong");
    if (total[1] == 0) std::puts("No kernel ran. On the simulator, add --sim-compute.");
  }
  rocshmem_finalize();
  return passed ? 0 : 1;
}
