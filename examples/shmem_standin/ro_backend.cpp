// The host's side of reverse offload: the rings and the poll thread.
#include <cstring>
#include <memory>

#include "transport.h"

namespace rocshmem {

using standin::Element;

Queue::Queue() {
  constexpr size_t kRingBytes = standin::kRingSlots * sizeof(Element);
  // rocSHMEM both calls the allocator and takes its address, which changes how the linker lists it.
  hipError_t (*volatile allocate)(void**, size_t, unsigned) = hipHostMalloc;
  void* memory = nullptr;
  standin::require_hip(allocate(&memory, standin::kRings * kRingBytes, hipHostMallocCoherent),
                       "allocating the rings");
  elements_ = static_cast<Element*>(memory);
  std::memset(elements_, 0, standin::kContexts * kRingBytes);  // the rest of 2.x's 6 GiB is unused
  rings_ = standin::allocate_shared<standin::Ring>(standin::kContexts);
  for (int ring = 0; ring < standin::kContexts; ++ring) {
    rings_[ring].elements = static_cast<char*>(memory) + ring * kRingBytes;
  }
}

Queue::~Queue() {
  (void)hipHostFree(rings_);
  (void)hipHostFree(elements_);
}

// Out of line, as in rocSHMEM, where it is in a file of its own.
// Release: pairs with the acquire in ro::send.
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
    standin::require_hip(hipHostMalloc(&heap, standin::kHeapBytes, hipHostMallocCoherent),
                         "allocating the heap");
    transport_ = std::make_unique<MPITransport>(&queue_, heap);
    transport_->initTransport(standin::kRings, this);
    shared.layout = standin::layout();
    shared.world = world();
    poller_ = std::thread(&ROBackend::poll, this);
  }

  ~ROBackend() override {
    stopping_ = true;  // read in poll
    poller_.join();
    transport_->finalizeTransport();
    transport_.reset();
    (void)hipHostFree(heap);
  }

  standin::Ring* ring(int context) override { return queue_.ring(context); }

 private:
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
