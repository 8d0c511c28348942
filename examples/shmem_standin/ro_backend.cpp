// The reverse-offload backend: the rings, their producer and the poll thread.
#define __HIP_PLATFORM_AMD__ 1
#include <hip/hip_runtime_api.h>

#include <cstring>
#include <memory>

#include "transport.h"

namespace rocshmem {

using standin::Command;
using standin::Element;
using standin::Kind;

static void require_memory(hipError_t error) {
  standin::require(error == hipSuccess,
                   "hipHostMalloc failed. Without an AMD GPU, run under rocproxy's simulator.");
}

Queue::Queue() {
  constexpr size_t kRingBytes = standin::kRingSlots * sizeof(Element);
  // rocSHMEM both calls the allocator and takes its address, which changes how the linker lists it.
  hipError_t (*volatile allocate)(void**, size_t, unsigned) = hipHostMalloc;
  void* memory = nullptr;
  require_memory(allocate(&memory, standin::kRings * kRingBytes, hipHostMallocCoherent));
  elements_ = static_cast<Element*>(memory);
  std::memset(elements_, 0, standin::kContexts * kRingBytes);  // the rest of 2.x's 6 GiB is unused
}

Queue::~Queue() { (void)hipHostFree(elements_); }

// Out of line, as in rocSHMEM, where it is in a file of its own.
// Release: pairs with the acquire in ROBackend::send.
#if STANDIN_V2
[[gnu::noipa]] void Queue::notify(int ring, int thread) {
  __atomic_store_n(status(ring, thread), 1, __ATOMIC_RELEASE);
}
#else
[[gnu::noipa]] void Queue::notify(volatile char* status) {
  __atomic_store_n(status, 1, __ATOMIC_RELEASE);
}
#endif

class ROBackend : public Backend {
 public:
  ROBackend() {
    require_memory(hipHostMalloc(&heap, standin::kHeapBytes, hipHostMallocCoherent));
    transport_ = std::make_unique<MPITransport>(&queue_, heap);
    transport_->initTransport(standin::kRings, this);
    poller_ = std::thread(&ROBackend::poll, this);
  }

  ~ROBackend() override {
    stopping_ = true;  // read in poll
    poller_.join();
    transport_->finalizeTransport();
    transport_.reset();
    (void)hipHostFree(heap);
  }

  void send(const Command& command, int context) override {
    static std::atomic<int> threads = 0;  // only hands out numbers
    thread_local const int thread = threads++;
    standin::require(thread < Queue::kThreads, "too many threads have sent commands");
    standin::require(context >= 0 && context < standin::kContexts, "there is no such context");
    const bool blocking = command.kind != Kind::put_nbi && command.kind != Kind::get_nbi;
    volatile char* status = queue_.status(context, thread);
    queue_.produce(context, [&](Element& element) {
      write(command, element);
      element.window = context;
#if STANDIN_V2
      element.thread = thread;
#else
      if (blocking) element.status = status;
#endif
    });
    if (!blocking) return;
    // Acquire: pairs with the release in Queue::notify.
    for (standin::Patience patience; !__atomic_load_n(status, __ATOMIC_ACQUIRE);) patience.wait();
    *status = 0;
  }

 private:
  // A field that the command does not use keeps its value from the ring's last lap.
  void write(const Command& command, Element& element) const {
    element.type = standin::number_of(command.kind);
    element.pe = command.pe;
    element.dst = command.dst;
    element.operand = command.size;
    if (command.kind == Kind::p) {
      std::memcpy(&element.src, &command.value, command.size);
    } else {
      element.src = const_cast<void*>(command.src);
    }
    const auto among = [&](auto... kinds) { return ((command.kind == kinds) || ...); };
    using enum Kind;
    const bool atomic = among(amo_fop, amo_fcas);
    const bool on_set = among(to_all, broadcast);
    const bool on_team = among(team_reduce, reduce_scatter, team_broadcast, alltoall, fcollect);
    if (atomic) element.operand = command.value;
    if (among(amo_fcas)) element.second = command.compare;
    if (atomic || on_set || on_team) element.datatype = standin::kLongType;
    if (among(amo_fop, to_all, team_reduce, reduce_scatter)) element.op = int(command.op);
    if (among(broadcast, team_broadcast)) element.root = command.root;
    if (on_team || among(Kind::sync)) element.team = world();
    if (on_set) {
      element.log_stride = 0;
      element.set_size = transport_->num_pes;
      element.sync_array = nullptr;
    }
  }

  standin::TeamHandle world() const {
#if STANDIN_LAYOUT == V2_MPICH
    return MPI_Comm_c2f(transport_->get_world_comm());  // an int, as MPICH's handles are
#else
    return reinterpret_cast<intptr_t>(transport_->get_world_comm());
#endif
  }

  void poll() {
    for (standin::Patience patience;;) {
      const bool last_turn = stopping_;  // set in the destructor, after the last send
      int picked = 0;
      for (int ring = 0; ring < standin::kContexts; ++ring) picked += pick_up(ring);
      if (picked == 0 && last_turn) return;
      picked > 0 ? patience.reset() : patience.wait();
    }
  }

  int pick_up(int ring) {
    const auto insert = [&](const Element* element) { transport_->insertRequest(element, ring); };
    int count = 0;
    while (count < 64 && queue_.consume(ring, insert)) ++count;
    return count;
  }

  Queue queue_;
  std::unique_ptr<MPITransport> transport_;
  std::atomic<bool> stopping_ = false;
  std::thread poller_;
};

Backend* make_ro_backend() { return new ROBackend; }

}  // namespace rocshmem
