// A halo exchange on the rocSHMEM STAND-IN of this folder, not on rocSHMEM. docs/rocshmem.md says
// how to build and trace it.
//
// The PEs form a ring, and each owns a strip of a grid. While a kernel relaxes the strip's inside,
// the edge rows go to the two neighbours. With rocSHMEM the kernel would send them. Here the CPU
// does, since simulated kernels run no code.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "standin.h"

using namespace rocshmem;
using standin::Kind;

constexpr int kWidth = 1024;
constexpr int kHeight = 64;
constexpr int kSteps = 10;
constexpr size_t kRowBytes = kWidth * sizeof(long);

__global__ void relax_inside(const long* before, long* after) {
  const int cell = (blockIdx.x + 1) * kWidth + threadIdx.x;
  after[cell] = (before[cell - kWidth] + before[cell] + before[cell + kWidth]) / 3;
}

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "halo: %s\n", hipGetErrorString(error));
  std::exit(1);
}

static long* symmetric(size_t bytes) { return static_cast<long*>(rocshmem_malloc(bytes)); }

// What the edge rows hold, so that their receiver can check them.
static long mark(int step, int pe) { return 1000 * step + pe; }

int main() {
  rocshmem_init();
  const int me = rocshmem_my_pe(), pes = rocshmem_n_pes();
  const int above = (me + pes - 1) % pes, below = (me + 1) % pes;
  long* edge = symmetric(kRowBytes);
  long* from_above = symmetric(kRowBytes);
  long* from_below = symmetric(kRowBytes);
  long* intact = symmetric(sizeof(long));
  long* total = symmetric(sizeof(long));
  long* strips[2];
  for (long*& strip : strips) {
    check(hipMalloc(&strip, kHeight * kRowBytes));
    check(hipMemset(strip, 0, kHeight * kRowBytes));
  }

  for (int step = 0; step < kSteps; ++step) {
    std::fill_n(edge, kWidth, mark(step, me));
    relax_inside<<<kHeight - 2, kWidth>>>(strips[step % 2], strips[1 - step % 2]);
    standin::send({Kind::put_nbi, above, from_below, edge, kRowBytes});
    standin::send({Kind::put_nbi, below, from_above, edge, kRowBytes});
    standin::send({Kind::barrier});
    *intact += std::count(from_above, from_above + kWidth, mark(step, above));
    *intact += std::count(from_below, from_below + kWidth, mark(step, below));
    standin::send({Kind::sync});  // the halos may now be overwritten
    check(hipDeviceSynchronize());
  }

  rocshmem_ctx_long_sum_reduce(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD, total, intact, 1);
  const long arrived = *total, sent = 2L * kWidth * kSteps * pes;
  if (me == 0) std::printf("Stand-in: %ld of %ld halo cells arrived intact\n", arrived, sent);
  rocshmem_finalize();
  return arrived == sent ? 0 : 1;
}
