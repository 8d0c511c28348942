// What is known of each of RCCL's communicators. Its `id` is the same in all its ranks, because it
// is a hash of what they all pass: the unique id, or the parent and the color of a split.
#pragma once

#include <cstdint>

#include "base/atomic.h"

namespace rocproxy::calls::rccl {

// One rank's handle. RCCL lets one thread at a time send work through it, and so may the counts be
// changed. An entry is never freed, because another thread may abort its communicator at any time.
struct Communicator {
  uint64_t handle;
  uint64_t id;  // 0 if its creation was not seen
  int32_t rank;
  int32_t size;  // 0 until it and the rank are known
  uint64_t collectives;
  uint64_t shrinks;
  uint64_t* transfers;  // for each peer, the sends and then the receives; null before the first
  std::atomic<bool> is_destroyed;  // relaxed: RCCL's allocator orders the reuse of a handle
  Communicator* next;
};

namespace communicators {

// A hash of both that is never 0.
uint64_t combine(uint64_t id, uint64_t word) noexcept;

// The id for a rank that joins with this unique id. A program may use one again.
uint64_t id_for(const void* unique_id, int32_t rank) noexcept;

// Both return null if there is no memory. `find` adds a handle that it does not know.
Communicator* add(uint64_t handle, uint64_t id, int32_t rank, int32_t size) noexcept;
Communicator* find(uint64_t handle) noexcept;

// In a group, and for a communicator that does not block, RCCL stores the handle of a split after
// the call has returned. `expect` notes where, and `collect` adds those that have arrived.
void expect(uint64_t address, uint64_t id) noexcept;
void collect() noexcept;

// The count of sends to a peer, or of receives from it. Null if there is no such peer.
uint64_t* transfers_with(Communicator& communicator, int32_t peer, bool is_send) noexcept;

// In a forked child.
void forget() noexcept;

}  // namespace communicators
}  // namespace rocproxy::calls::rccl
