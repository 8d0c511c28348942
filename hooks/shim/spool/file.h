// This process's spool file: its header, its queue table, and chunks to write in. The layout and
// the hand-over to the collector are in rocproxy/spool.h.
//
// Nothing here fails loudly. Without a file or without room, chunks are refused and losses counted.
#pragma once

#include <cstddef>
#include <cstdint>

#include "rocproxy/spool.h"

namespace rocproxy::spool {

// Makes the file, or adds the failure to the launch's counters. Call it once in a process.
void open_file();

// In a forked child, which has none of the parent's mappings and may make a spool of its own.
void forget_file();

// The launch's shared counters; null if they cannot be reached.
LaunchCounters* open_launch_counters();

struct OpenChunk {
  Chunk* entry;  // null if refused
  std::byte* bytes;
  uint32_t number;
};

// The size of a chunk for a writer that may never have much to say. It holds any one range.
inline constexpr uint32_t kSmallChunkBytes = 8 * 1024;

// Opens a chunk whose kind, queue and first values are those of `label`. It never waits for the
// collector: with no drained chunk at hand the file grows. `bytes` is one of the two sizes.
OpenChunk open_chunk(const Chunk& label, uint32_t bytes = kChunkBytes);
void close_chunk(const OpenChunk& chunk);

// For the service thread: grows the file ahead of need, so that producers do not pay for it.
// True if it had to.
bool prepare_chunks();

// Always writable, though nobody reads it when there is no file, or no room in it.
QueueState& queue_state(size_t slot);

// Likewise. It counts the HIP calls that have begun.
uint64_t& call_counter();

void count_lost_call();
void count_lost_packet();
void count_lost_event();
void note_exit(int status);

}  // namespace rocproxy::spool
