// What the hooks on the two threads of a tapped transport have in common.
//
// Each hook has a fast path, which calls nothing but rocSHMEM and reads no field twice, and a
// careful one for all other cases. With a single path, an element costs 50% more.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/atomic.h"
#include "cpu.h"
#include "shmem/transport/layout_check.h"
#include "shmem/transport/slots.h"
#include "spool/writer.h"

namespace rocproxy::shmem::transport {

inline constexpr size_t kPrefetchBytes =
    1024;  // the spool's lines were last touched by the collector
inline constexpr uint64_t kRecording = UINT64_MAX;

// Written only while the two threads do not run, but for rare changes.
struct alignas(64) Shared {
  void* original[kMostSlots] = {};
  size_t slots = 0;
  bool is_on = false;
  uint32_t usual_queues = 0;  // `queues`, or 0 if every pickup needs the careful path
  uint32_t queues = 0;
  uint64_t* next_seq = nullptr;  // by ring; the poll thread's
  spool::ShmemSnapshot* snapshot = nullptr;
  bool follows_completions = false;
  // Where the current run of elements that are left out on request began. Relaxed throughout:
  // rocSHMEM's own lock orders each pickup before its submit.
  std::atomic<uint64_t> left_out_from{kRecording};
  std::atomic<bool> has_progress_thread{false};  // only a claim, which orders nothing
};

// What one of rocSHMEM's two threads writes to.
struct alignas(64) Lane {
  spool::Writer writer;
};

inline constinit Shared state;
inline constinit LayoutCheck check;

// For a counter with one writer. Release: pairs with the collector, which reads the snapshot before
// the records that it counts.
inline void publish(uint64_t& counter, uint64_t value) { shared(counter).store(value, kRelease); }
inline void raise(uint64_t& counter) { publish(counter, counter + 1); }

template <typename Function>
Function original(size_t slot) {
  return reinterpret_cast<Function>(state.original[slot]);
}

template <typename Record>
bool make_room(spool::Writer& writer, spool::ChunkKind kind) {
  spool::Chunk label{};
  label.kind = kind;
  return writer.has_room(sizeof(Record)) || writer.advance(label);
}

// The next record, with the lines of a later one on their way. There must be room for it.
template <typename Record>
[[gnu::always_inline]] inline Record& take(spool::Writer& writer) {
  std::byte* bytes = writer.take(sizeof(Record));
#pragma GCC unroll 4
  for (size_t at = 0; at < sizeof(Record); at += 64) {
    cpu::prefetch_for_write(bytes + kPrefetchBytes + at);
  }
  return *reinterpret_cast<Record*>(bytes);
}

}  // namespace rocproxy::shmem::transport
