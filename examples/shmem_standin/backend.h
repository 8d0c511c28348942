// What the parts of the stand-in share: MPI, the symmetric heap and the rings.
#pragma once

#define OMPI_SKIP_MPICXX
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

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
  X(Win_allocate_shared) X(Win_create) X(Win_flush_all) X(Win_flush_local) X(Win_free) \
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

// rocSHMEM spins. The stand-in gives way, since its many threads may share two cores.
class Patience {
 public:
  void wait() { ++turns_ < 20 ? sched_yield() : usleep(std::min(turns_, 1000L)); }
  void reset() { turns_ = 0; }

 private:
  long turns_ = 0;
};

inline constexpr size_t kHeapBytes = 16 << 20;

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

// One ring for each context. Producers write, and the poll thread reads.
class Queue {
 public:
  static constexpr int kThreads = 256;

  Queue();
  ~Queue();

  // Fills the next slot of a ring with `fill(element)`, once there is room.
  void produce(int ring, const auto& fill) {
    const std::lock_guard lock(rings_[ring].producers);
    standin::Element& element = slot(ring, rings_[ring].written++);
    // Acquire: pairs with the release in consume, which has then done with the slot.
    for (standin::Patience patience; __atomic_load_n(&element.valid, __ATOMIC_ACQUIRE);) {
      patience.wait();
    }
    fill(element);
    // Release: pairs with the acquire in consume.
    __atomic_store_n(&element.valid, 1, __ATOMIC_RELEASE);
  }

  // Gives `take` a copy of a ring's head, if there is one. Only `valid` is ever cleared.
  bool consume(int ring, const auto& take) {
    standin::Element& element = slot(ring, rings_[ring].read);
    // Acquire: pairs with the release in produce.
    if (!__atomic_load_n(&element.valid, __ATOMIC_ACQUIRE)) return false;
    const standin::Element copy = element;
    take(&copy);
    // Release: pairs with the acquire in produce.
    __atomic_store_n(&element.valid, 0, __ATOMIC_RELEASE);
    ++rings_[ring].read;
    return true;
  }

  volatile char* status(int ring, int thread) { return &rings_[ring].status[thread]; }

  // Tells a producer that its command is done.
#if STANDIN_V2
  void notify(int ring, int thread);
#else
  void notify(volatile char* status);
#endif

 private:
  struct Ring {
    std::mutex producers;
    size_t written = 0;
    size_t read = 0;
    char status[kThreads] = {};
  };

  standin::Element& slot(int ring, size_t index) {
    return elements_[ring * standin::kRingSlots + index % standin::kRingSlots];
  }

  standin::Element* elements_;
  Ring rings_[standin::kContexts];
};

class Backend {
 public:
  virtual ~Backend() = default;
  virtual void send(const standin::Command& command, int context) = 0;

  char* heap;
};

Backend* make_ro_backend();
Backend* make_ipc_backend();

}  // namespace rocshmem
