// A backend with no rings, as rocSHMEM picks on one node: a put is a copy into shared memory.
#define __HIP_PLATFORM_AMD__ 1
#include <hip/hip_runtime_api.h>

#include <cstring>

#include "backend.h"

namespace rocshmem {

class IPCBackend : public Backend {
  using Kind = standin::Kind;
  // Each PE has its heap, then a page whose first word counts its barriers.
  static constexpr ptrdiff_t kShare = standin::kHeapBytes + 4096;

 public:
  IPCBackend() {
    // rocSHMEM starts by allocating its heap from HIP. Ours must come from MPI, to be shared.
    void* unused = nullptr;
    standin::require(hipHostMalloc(&unused, 8 << 20, hipHostMallocCoherent) == hipSuccess &&
                         hipHostFree(unused) == hipSuccess,
                     "HIP did not start");
    CALL_MPI(Comm_rank)(MPI_COMM_WORLD, &my_pe_);
    CALL_MPI(Comm_size)(MPI_COMM_WORLD, &pes_);
    CALL_MPI(Win_allocate_shared)(kShare, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &heap, &shared_);
  }

  ~IPCBackend() override { CALL_MPI(Win_free)(&shared_); }

  void send(const standin::Command& command, int) override {
    switch (command.kind) {
      case Kind::put:
      case Kind::put_nbi:
        std::memcpy(on(command.pe, command.dst), command.src, command.size);
        return;
      case Kind::get:
      case Kind::get_nbi:
        std::memcpy(command.dst, on(command.pe, command.src), command.size);
        return;
      case Kind::fence:
      case Kind::quiet:
        return;  // a copy is done when it returns
      case Kind::barrier:
        return barrier();
      default:
        standin::require(false, "the backend without rings has only puts, gets and barriers");
    }
  }

 private:
  void* on(int pe, const void* address) const {
    return static_cast<char*>(const_cast<void*>(address)) + (pe - my_pe_) * kShare;
  }

  void barrier() const {
    const auto count = [&](int pe) { return static_cast<long*>(on(pe, heap + kShare - 4096)); };
    // Release: pairs with the other PEs' acquire below.
    const long reached = __atomic_add_fetch(count(my_pe_), 1, __ATOMIC_RELEASE);
    for (int pe = 0; pe < pes_; ++pe) {
      standin::Patience patience;
      while (__atomic_load_n(count(pe), __ATOMIC_ACQUIRE) < reached) patience.wait();
    }
  }

  int my_pe_;
  int pes_;
  MPI_Win shared_;
};

Backend* make_ipc_backend() { return new IPCBackend; }

}  // namespace rocshmem
