// The queue that the GPU reads, reached through the runtime.
#pragma once

#include "base/atomic.h"
#include "hsa/api.h"

namespace rocproxy {

// The runtime's acquire and release forms each cost a fence instruction, so they are used only
// where the forwarder has no fence of its own.
struct RealQueue {
  hsa::Queue* queue;

  [[nodiscard]] uint64_t read_index() const {
    const uint64_t index = hsa::queue_load_read_index_relaxed(queue);
    // Acquire: pairs with the GPU's store of the index, after which it is done with those slots.
    std::atomic_thread_fence(kAcquire);
    return index;
  }
  [[nodiscard]] uint64_t write_index() const {
    return hsa::queue_load_write_index_scacquire(queue);
  }
  void set_write_index(uint64_t index) const { hsa::queue_store_write_index_relaxed(queue, index); }
  void ring(uint64_t index) const {
    hsa::signal_store_screlease(queue->doorbell, static_cast<int64_t>(index));
  }
};

}  // namespace rocproxy
