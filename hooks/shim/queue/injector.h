// Drains a shadow ring through the plugins. The Forwarder still decides who the owner is, and
// keeps `next`; this takes the place of its `drain`, where a packet has one index in both rings.
//
// The shadow ring has N slots, the real one M, and a packet becomes at most K. The forwarder's
// invariants hold, except for 5 and 8:
//
//  - The program's read index passes a packet once the GPU has taken all that it became.
//  - With M >= K * N the real ring always has room. With less, a packet stays in the shadow ring
//    until there is room for K, and the service thread or a later doorbell forwards it.
#pragma once

#include <cstdint>

#include "base/atomic.h"
#include "hsa/abi.h"
#include "plugins/expansion.h"
#include "queue/real_queue.h"
#include "queue/recorder.h"
#include "timing/queue_timer.h"
#include "tools/intercept_queue.h"

namespace rocproxy {

// The size to ask of the runtime for a queue that the program wants with `size` slots.
uint32_t real_ring_size(hsa::Agent agent, uint32_t size, uint32_t type);

class Injector {
 public:
  // `timer` is null if nothing is timed here, and `intercept` unless `real` is another tool's.
  // False if there is no memory.
  bool open(hsa::AmdQueue& facade, hsa::Queue* real, uint32_t queue, Recorder& recorder,
            timing::QueueTimer* timer, tools::InterceptQueue* intercept) noexcept;
  void close() noexcept;

  // For the forwarder's owner.
  void drain(std::atomic<uint64_t>& next) noexcept;

  // Translates the GPU's read index into the program's. `next` is the forwarder's.
  [[nodiscard]] uint64_t map_read_index(uint64_t real_read, uint64_t next) const noexcept;

  // A packet's first word as the program wrote it. The packet must be at most one lap behind the
  // forwarder's `next`.
  [[nodiscard]] uint32_t first_word(uint64_t index) const noexcept {
    return shared(taken_[index & mask_].first_word).load(kRelaxed);
  }

  // Each is raised before the real write index, and after the records are committed.
  // Acquire: both pair with `publish`.
  [[nodiscard]] uint64_t injected() const noexcept { return injected_.load(kAcquire); }
  [[nodiscard]] uint64_t written() const noexcept { return written_.load(kAcquire); }

 private:
  // Packets whose bodies are in the real ring, and whose first words are not yet.
  struct Batch {
    static constexpr uint32_t kEnough = 64;
    uint32_t first_words[kEnough + ROCPROXY_MAX_INJECTED];
    uint32_t count = 0;
  };

  struct Taken {   // the packet that was last taken from a shadow slot
    uint64_t end;  // the real index after all that it became
    uint32_t first_word;
  };

  uint64_t fill(Batch& batch, uint64_t first) noexcept;
  void expand(Batch& batch, const hsa::Packet& packet, uint64_t index, uint32_t depth) noexcept;
  void publish(const Batch& batch, uint64_t taken) noexcept;

  hsa::AmdQueue* facade_ = nullptr;
  RealQueue real_{};
  uint64_t mask_ = 0;
  uint64_t real_mask_ = 0;
  uint32_t queue_ = 0;
  Recorder* recorder_ = nullptr;
  timing::QueueTimer* timer_ = nullptr;
  tools::InterceptQueue* intercept_ = nullptr;
  Taken* taken_ = nullptr;
  std::atomic<uint64_t> written_{0};  // the real write index
  std::atomic<uint64_t> injected_{0};
};

}  // namespace rocproxy
