// The program's live queues, proxied or not, and their entries in the spool.
#pragma once

#include "hsa/abi.h"

namespace rocproxy::registry {

struct Entry;

// A queue that is being created. The runtime takes the error callback before the queue exists, so
// the entry is reserved first; it is given back unless `adopt` is called.
class NewQueue {
 public:
  NewQueue(hsa::QueueErrorCallback on_error, void* data);
  NewQueue(const NewQueue&) = delete;
  NewQueue& operator=(const NewQueue&) = delete;
  ~NewQueue();

  // To give the runtime in place of the program's own, which then gets the facade as its source.
  [[nodiscard]] hsa::QueueErrorCallback callback() const;
  [[nodiscard]] void* data() const;
  // Puts the program's own back where it can see them.
  void restore(hsa::QueueErrorCallback& on_error, void*& argument) const {
    on_error = callback_;
    argument = data_;
  }

  // Returns the queue for the program: a facade, or `real` if it is not proxied. With an
  // `obstacle`, which says why not, that is not even tried.
  // The facade has as many slots as the real ring, up to `most_slots`.
  hsa::Queue* adopt(hsa::Agent agent, hsa::Queue* real, const char* obstacle = nullptr,
                    uint32_t most_slots = UINT32_MAX);

 private:
  Entry* entry_;  // null if all are taken
  hsa::QueueErrorCallback callback_;
  void* data_;
};

// Ends the program's use of `queue`, and passes the real queue to `destroy`.
hsa::Status remove(hsa::Queue* queue, hsa::Status (*destroy)(hsa::Queue*));

void note_priority(hsa::Queue* queue, uint32_t priority);

// Has `watcher` called at each queue error, before the program's own callback.
void watch_errors(void (*watcher)());

// Whether the service thread has ever had to forward a packet.
bool needs_service();

// For the service thread: serves each queue and copies its indices to the spool. True if one of
// them wants the next visit soon.
bool poll_all();

struct Progress {
  size_t slot;  // below spool::kMaxQueues
  uint32_t id;
  uint32_t size;
  hsa::Packet* ring;  // the shadow ring, which keeps the bodies of the last lap
  uint64_t reserved;
  uint64_t submitted;
  uint64_t consumed;
};

// Calls `visit` with fresh indices for each proxied queue, which cannot be destroyed meanwhile.
void visit_proxied(void (*visit)(const Progress&, void*), void* data);

// At exit: forwards what is left and takes the last indices. The queues keep working.
void settle_all();

// When the runtime shuts down, which abandons its queues.
void remove_all();

// In a forked child.
void forget_all();

}  // namespace rocproxy::registry
