// The backend with no rings, which rocSHMEM prefers on one node. Each PE maps its peers' heaps.
#include <cstring>
#include <vector>

#include "backend.h"

namespace rocshmem {

using standin::require_hip;

class IPCBackend : public Backend {
 public:
  IPCBackend() {
    using standin::kHeapBytes;
    void* memory = nullptr;
    require_hip(hipExtMallocWithFlags(&memory, kHeapBytes, hipDeviceMallocFinegrained),
                "allocating the heap");
    heap = static_cast<char*>(memory);
    shared.arrivals = reinterpret_cast<long*>(heap + kHeapBytes - standin::kReservedBytes);
    std::memset(shared.arrivals, 0, standin::kReservedBytes);

    hipIpcMemHandle_t mine;
    std::vector<hipIpcMemHandle_t> handles(shared.pes);
    require_hip(hipIpcGetMemHandle(&mine, heap), "exporting the heap");
    constexpr int kBytes = sizeof mine;
    CALL_MPI(Allgather)(&mine, kBytes, MPI_CHAR, handles.data(), kBytes, MPI_CHAR, MPI_COMM_WORLD);
    for (int pe = 0; pe < shared.pes; ++pe) {
      shared.heaps[pe] = pe == shared.my_pe ? heap : open(handles[pe]);
    }
  }

  ~IPCBackend() override {
    for (int pe = 0; pe < shared.pes; ++pe) {
      if (pe != shared.my_pe) (void)hipIpcCloseMemHandle(shared.heaps[pe]);
    }
    (void)hipFree(heap);
  }

 private:
  static char* open(hipIpcMemHandle_t handle) {
    int version = 0;
    void* memory = nullptr;
    require_hip(hipRuntimeGetVersion(&version), "asking for HIP's version");
    const unsigned lazy_peer_access = version < 60000000 ? 0 : 1;  // HIP 6 changed its value
    require_hip(hipIpcOpenMemHandle(&memory, handle, lazy_peer_access), "mapping a peer's heap");
    return static_cast<char*>(memory);
  }

  standin::Ring* ring(int) override { return nullptr; }
};

Backend* make_ipc_backend() { return new IPCBackend; }

}  // namespace rocshmem
