// What the parts of the stand-in share: MPI, the symmetric heap and the rings.
#pragma once

#define OMPI_SKIP_MPICXX
#define __HIP_PLATFORM_AMD__ 1
#include <hip/hip_runtime_api.h>
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "element.h"

namespace standin {

// From 3.1 on, rocSHMEM calls MPI through a table that dlsym fills, past any preloaded wrapper.
#if STANDIN_V2
#define CALL_MPI(name) MPI_##name
#else
// clang-format off
#define STANDIN_MPI_FUNCTIONS(X) \
  X(Abort) X(Allreduce) X(Barrier) X(Bcast) X(Comm_dup) X(Comm_free) X(Comm_rank) X(Comm_size) \
  X(Compare_and_swap) X(Fetch_and_op) X(Finalize) X(Get) X(Iallreduce) X(Ibarrier) \
  X(Init_thread) X(Iprobe) X(Ireduce_scatter_block) X(Put) X(Rget) X(Rput) X(Testsome) \
  X(Allgather) X(Comm_split_type) X(Win_create) X(Win_flush_all) X(Win_flush_local) X(Win_free) \
  X(Win_lock_all) X(Win_sync) X(Win_unlock_all)
// clang-format on
struct MpiTable {
#define STANDIN_MEMBER(name) decltype(&MPI_##name) name;
  STANDIN_MPI_FUNCTIONS(STANDIN_MEMBER)
};
inline MpiTable mpi_table;
#define CALL_MPI(name) standin::mpi_table.name
#endif

inline void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "rocSHMEM stand-in: %s\n", otherwise);
  std::_Exit(1);
}

inline void require_hip(hipError_t error, const char* step) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "rocSHMEM stand-in: %s failed with %s.%s\n", step, hipGetErrorName(error),
               error == hipErrorNoDevice ? " Run under rocproxy's simulator." : "");
  std::_Exit(1);
}

// Zeroed memory that both the host and the GPU can reach. hipHostFree frees it.
template <typename T>
T* allocate_shared(size_t count) {
  T* memory = nullptr;
  require_hip(hipHostMalloc(&memory, count * sizeof(T), hipHostMallocCoherent), "hipHostMalloc");
  std::fill_n(memory, count, T{});
  return memory;
}

// rocSHMEM spins. The stand-in gives way, since its many threads may share two cores.
class Patience {
 public:
  void wait() { ++turns_ < 20 ? sched_yield() : usleep(std::min(turns_, 1000L)); }
  void reset() { turns_ = 0; }

 private:
  long turns_ = 0;
};

inline constexpr size_t kHeapBytes = 16 << 20;
inline constexpr size_t kReservedBytes = kMostPes * sizeof(long);  // the heap's last, for barriers

// The symmetric heap, open to the other PEs.
struct Window {
  void open(char* heap);
  void close();
  MPI_Aint offset(const void* address) const { return static_cast<const char*>(address) - base; }

  MPI_Comm comm;
  MPI_Win handle;
  char* base;
};

}  // namespace standin

namespace rocshmem {

// One ring for each context. Kernels write, and the poll thread reads.
class Queue {
 public:
  Queue();
  ~Queue();

  // Gives `take` a copy of a ring's head, if there is one. Only `valid` is ever cleared.
  bool consume(int number, const auto& take) {
    uint32_t& read_index = rings_[number].read_index;
    auto& element = elements_[number * standin::kRingSlots + read_index % standin::kRingSlots];
    // Acquire: pairs with the release in ro::send.
    if (!__atomic_load_n(&element.valid, __ATOMIC_ACQUIRE)) return false;
    const standin::Element copy = element;
    take(&copy);
    element.valid = 0;
    // Release: pairs with the acquire in ro::reserve.
    __atomic_store_n(&read_index, read_index + 1, __ATOMIC_RELEASE);
    return true;
  }

  standin::Ring* ring(int number) { return &rings_[number]; }
  volatile char* status(int ring, int thread) { return &rings_[ring].status[thread]; }

  // Tells a GPU thread that its command is done.
#if STANDIN_V2
  void notify(int ring, int thread);
#else
  void notify(volatile char* status);
#endif

 private:
  standin::Element* elements_;
  standin::Ring* rings_;
};

class Backend {
 public:
  // As in rocSHMEM, a backend lives in memory from HIP. That is where rocproxy finds its class.
  static void* operator new(size_t bytes) { return standin::allocate_shared<char>(bytes); }
  static void operator delete(void* memory) { (void)hipHostFree(memory); }

  Backend() {
    CALL_MPI(Comm_rank)(MPI_COMM_WORLD, &shared.my_pe);
    CALL_MPI(Comm_size)(MPI_COMM_WORLD, &shared.pes);
  }
  virtual ~Backend() = default;
  virtual standin::Ring* ring(int context) = 0;

  char* heap;
  standin::Context shared{};  // what all contexts have in common
};

Backend* make_ro_backend();
Backend* make_ipc_backend();

}  // namespace rocshmem
