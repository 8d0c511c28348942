// The launch's counters, and the tables of a spool.
#pragma once

#include <cstdint>

#include "rocproxy/spool/records.h"

namespace rocproxy::spool {

inline constexpr uint64_t kMagic = 0x4c4f4f5053505852;  // "RXPSPOOL"
inline constexpr uint32_t kVersion = 3;
inline constexpr uint32_t kChunkBytes = 256 * 1024;  // the most that a chunk holds
inline constexpr uint32_t kMaxQueues = 1024;         // alive at one time
// The chunk table comes in pieces, each kTableGrowth times as long as the one before.
inline constexpr uint32_t kTablePieces = 5;
inline constexpr uint32_t kFirstTableChunks = 64;
inline constexpr uint32_t kTableGrowth = 16;

// What a process counts when it has no spool. All processes of a launch share it and add to it.
struct LaunchCounters {
  uint64_t unrecorded_processes;  // used HSA, but could not make a spool
  uint64_t unrecorded_packets;    // forwarded by those processes
  uint64_t spool_errno;           // why the last of them could not
  // Processes that exited with the runtime in memory, without the runtime having called the shim:
  uint64_t never_attached;     // all of them: hsa_init failed, was not called, or skipped us
  uint64_t tools_lib_changed;  // those that had changed a variable that loads the shim
  // Only the launcher writes this. It has kPausedBit if the newest request was to pause, above that
  // the number of requests, and from kPauseCountShift the number of those that were to pause.
  uint64_t requests;
  uint64_t unused[2];
};

inline constexpr uint64_t kPausedBit = 1;
inline constexpr uint32_t kPauseCountShift = 32;

enum class Ending : uint32_t {
  kUnknown,  // still running, or ended by a signal
  kExited,   // called exit or returned from main; `exit_status` is set
  kLeft,     // called _exit, _Exit or quick_exit
  kExeced,   // called exec
};

struct alignas(64) Header {
  uint64_t magic;
  uint32_t version;
  uint32_t pid;
  uint32_t used_chunks;  // entries of the chunk table that were ever opened; only rises
  Ending ending;
  int32_t exit_status;
  uint32_t loss_errno;    // why a chunk was last refused; EFBIG stands for the spool's own limit
  uint64_t lost_packets;  // forwarded but not recorded, over all queues
  uint64_t lost_events;
  uint64_t queues_offset;                // 0 until the process has a queue
  uint64_t table_offsets[kTablePieces];  // each is set before `used_chunks` reaches its piece
  uint64_t calls;                        // the number of the newest HIP call
  uint64_t lost_calls;
  uint64_t unused[2];
};

// Where a live queue stands. The service thread refreshes the indices every few milliseconds, and
// once more at exit, so after a kill they can lag behind the records. A slot is reused after
// QueueDestroyed is committed: read `queue` before and after the rest.
struct alignas(64) QueueState {
  uint32_t queue;          // 0 while the slot is unused
  uint32_t settled;        // 1 once the indices were read at exit, with no packet in mid-forwarding
  uint64_t reserved;       // the write index that the program sees
  uint64_t submitted;      // the real queue's write index, as the runtime reports it
  uint64_t consumed;       // the real queue's read index
  uint64_t lost;           // packets forwarded but not recorded; always current
  uint64_t injected;       // by plugins. `submitted` and `consumed` leave these packets out
  uint64_t unrecorded[3];  // those left out on request, in the order of Unrecorded; always current
  uint64_t unused[7];
};

enum class ChunkState : uint32_t { kFree, kOpen, kClosed };

struct alignas(64) Chunk {
  ChunkState state;
  ChunkKind kind;
  uint32_t committed;       // bytes
  uint32_t queue;           // kPackets
  uint64_t sequence;        // from 1, in the order of opening; never repeats
  uint64_t first_index;     // kPackets: the whole value, of which records keep the low 32 bits;
  uint64_t first_doorbell;  // each record's lies less than 2^32 above it
  uint64_t offset;          // in the file. This and the next two never change
  uint32_t bytes;
  uint32_t pooled;       // 1 if the shim keeps it mapped while it is free
  uint32_t next_closed;  // for the shim's own use
  uint32_t pending;      // kCalls: bytes, with those of the records that can still change
};

static_assert(sizeof(LaunchCounters) == 64 && sizeof(Header) == 128);
static_assert(sizeof(QueueState) == 128 && sizeof(Chunk) == 64);

}  // namespace rocproxy::spool
