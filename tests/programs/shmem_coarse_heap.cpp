// Starts like rocSHMEM's IPC backend with a coarse-grained heap, and passes one barrier. Before
// that, the application allocates as much, and passes two barriers on a communicator of its own.
#define __HIP_PLATFORM_AMD__ 1
#define OMPI_SKIP_MPICXX
#include <hip/hip_runtime_api.h>
#include <mpi.h>

#include <cstdlib>
#include <new>

static void allocate(void** heap) {
  if (hipMalloc(heap, size_t{16} << 20) != hipSuccess) std::abort();
}

static void pass_barriers(int count) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  long words[8];
  MPI_Win window;
  MPI_Win_create(words, sizeof words, 1, MPI_INFO_NULL, copy, &window);
  for (int index = 0; index < count; ++index) MPI_Barrier(copy);
  MPI_Win_free(&window);
}

namespace rocshmem {

struct Backend {
  Backend() { allocate(&heap); }
  virtual ~Backend() = default;
  void* heap = nullptr;
};

struct IPCBackend : Backend {
  IPCBackend() { pass_barriers(1); }
};

}  // namespace rocshmem

int main() {
  MPI_Init(nullptr, nullptr);
  void* buffer = nullptr;
  allocate(&buffer);
  pass_barriers(2);
  void* block = nullptr;
  if (hipHostMalloc(&block, sizeof(rocshmem::IPCBackend)) != hipSuccess) return 1;
  new (block) rocshmem::IPCBackend;
  return MPI_Finalize();
}
