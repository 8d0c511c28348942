// mpi_ranks: rank r of an MPI job dispatches 10 * (r + 1) kernels whose grid is r + 1 wide.
#include <mpi.h>

#include <cstdio>

#include "hsa_program.h"

using namespace program;

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  const hsa_agent_t gpu = start();
  const uint64_t kernel = kernel_object(load(gpu), gpu);
  hsa_queue_t* queue = make_queue(gpu, 64);
  for (int i = 0; i < 10 * (rank + 1); ++i) submit(queue, dispatch(kernel, rank + 1));
  finish(queue);

  int sum = 0;
  MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) std::printf("sum of ranks: %d\n", sum);
  MPI_Finalize();
}
