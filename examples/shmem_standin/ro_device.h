// The GPU's side of reverse offload: it writes commands into a ring, by rocSHMEM's protocol.
#pragma once

#include <hip/hip_runtime.h>

#include "context.h"

namespace standin {

__device__ inline int thread_in_workgroup() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

// Not __ballot(1): Clang 15 reuses its result inside a branch, where fewer lanes are active.
__device__ inline uint64_t active_lanes() {
  uint64_t mask;
  asm volatile("s_mov_b64 %0, exec" : "=s"(mask));
  return mask;
}

// How many active lanes of the wave precede this one.
__device__ inline int active_lanes_before() {
  return __popcll(active_lanes() & ((1ULL << __lane_id()) - 1));
}

namespace ro {

// Returns the index of the first of `count` slots, once they are free. One lane of a wave calls it.
__device__ inline uint32_t reserve(Ring& ring, uint32_t count) {
  // Acquire: pairs with the release below.
  while (__atomic_exchange_n(&ring.lock, 1, __ATOMIC_ACQUIRE) != 0) {
  }
  const uint32_t first = ring.write_index;
  uint32_t read = ring.known_read_index;
  // Acquire: pairs with the release in Queue::consume, which has then done with the slots.
  while (first + count - read > kRingSlots) {
    read = __atomic_load_n(&ring.read_index, __ATOMIC_ACQUIRE);
  }
  ring.known_read_index = read;
  ring.write_index = first + count;
  __atomic_store_n(&ring.lock, 0, __ATOMIC_RELEASE);
  return first;
}

// A field that the command does not use keeps its value from the ring's last lap.
__device__ inline void fill(char* element, const Context& context, const Command& command,
                            const char* status) {
  const Layout& at = context.layout;
  const auto set = [&](int offset, auto value) {
    if (offset != 0) *reinterpret_cast<decltype(value)*>(element + offset) = value;
  };
  const auto among = [&](auto... kinds) { return ((command.kind == kinds) || ...); };
  const bool atomic = among(Kind::amo_fop, Kind::amo_fcas);
  const bool reduces = among(Kind::to_all, Kind::team_reduce, Kind::reduce_scatter);
  const bool on_set = among(Kind::to_all, Kind::broadcast);
  const bool on_team = among(Kind::team_reduce, Kind::reduce_scatter, Kind::team_broadcast,
                             Kind::alltoall, Kind::fcollect);
  set(at.type, at.numbers[static_cast<int>(command.kind)]);
  set(at.pe, command.pe);
  set(at.src, among(Kind::p) ? command.value : reinterpret_cast<long>(command.src));
  set(at.dst, command.dst);
  set(at.window, context.number);
  set(at.thread, thread_in_workgroup());
  set(at.operand, atomic ? command.value : static_cast<long>(command.size));
  if (status != nullptr) set(at.status, status);
  if (among(Kind::amo_fcas)) set(at.second, command.compare);
  if (atomic || on_set || on_team) set(at.datatype, at.long_type);
  if (reduces || among(Kind::amo_fop)) set(at.op, static_cast<int>(command.op));
  if (among(Kind::broadcast, Kind::team_broadcast)) set(at.root, command.root);
  if (on_team || among(Kind::sync)) {
    at.team_bytes == 4 ? set(at.team, static_cast<int32_t>(context.world))
                       : set(at.team, context.world);
  }
  if (on_set) {
    set(at.log_stride, 0);
    set(at.set_size, context.pes);
    set(at.sync_array, intptr_t{0});
  }
}

// Each active lane writes its command, and waits for it unless it is non-blocking.
__device__ inline void send(const Context& context, const Command& command) {
  Ring& ring = *context.ring;
  const bool blocking = command.kind != Kind::put_nbi && command.kind != Kind::get_nbi;
  char* status = blocking ? &ring.status[thread_in_workgroup()] : nullptr;
  const uint32_t lanes = __popcll(active_lanes()), before = active_lanes_before();
  const uint32_t first = __builtin_amdgcn_readfirstlane(before == 0 ? reserve(ring, lanes) : 0);
  char* element = ring.elements + (first + before) % kRingSlots * kElementBytes;
  fill(element, context, command, status);
  // Release: pairs with the acquire in Queue::consume.
  __atomic_store_n(element, 1, __ATOMIC_RELEASE);
  if (!blocking) return;
  // The lanes leave together. Acquire: pairs with the release in Queue::notify.
  while (__any(__atomic_load_n(status, __ATOMIC_ACQUIRE) == 0)) {
  }
  *status = 0;
}

}  // namespace ro
}  // namespace standin
