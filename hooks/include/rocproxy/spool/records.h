// The kinds of chunk, and the records of packets, copies and ranges.
#pragma once

#include <cstdint>

#include "rocproxy/spool/calls.h"

namespace rocproxy::spool {

enum class ChunkKind : uint32_t {
  kEvents,   // Event headers, each followed by its payload
  kPackets,  // PacketRecords of one queue, in index order, and their TransferRecords
  // Each of the others is written by one thread at a time, and has no label.
  kCopies,         // CopyRecords
  kTimes,          // TimeRecords
  kChanges,        // ChangeRecords
  kRanges,         // RangeRecords, each followed by the RangeTextRecords of its name
  kSnapshots,      // buffers, which are overwritten in place: see Snapshot
  kShmemElements,  // ShmemElementRecords
  kShmemSteps,     // ShmemStepRecords
  kShmemSnapshot,  // one ShmemSnapshot, which is overwritten in place
  kShmemCalls,     // ShmemCallRecords
  kShmemReturns,   // ShmemReturnRecords
  kCalls,          // CallRecords
  kCount,          // not a kind: add new ones above it
};
inline constexpr auto kChunkKinds = static_cast<uint32_t>(ChunkKind::kCount);

// With ROCPROXY_STACKS=1, a record's `tid` has this bit, and below it the number of a Sender.
inline constexpr uint32_t kSenderBit = 1U << 31;

// A record's `context` is 0, or the low 32 bits of its range's id, or one of these. A packet with
// one of these has no record; a copy has, and the collector counts it.
enum class Unrecorded : uint32_t { kPaused = 0xfffffffd, kBeforeDelay, kAfterDuration };
inline constexpr auto kFirstUnrecorded = static_cast<uint32_t>(Unrecorded::kPaused);

struct PacketRecord {
  uint8_t packet[64];   // as the program wrote it
  uint64_t ticks;       // when its slot was reserved
  uint32_t tid;         // who reserved it; 0 if unknown
  uint32_t context;     // at that time
  uint64_t call;        // the HIP call that the thread was in: see call_tag
  uint32_t index;       // low 32 bits
  uint32_t doorbell;    // low 32 bits: the queue's n-th ring that carried packets, from 0
  uint32_t depth;       // packets ahead of it that the GPU had not consumed
  uint32_t code_epoch;  // its kernel is the last one loaded at that address up to this epoch
};

// No packet that is forwarded begins like this, because its type would be INVALID.
inline constexpr uint64_t kTransferMark = 0x7265'6673'6e61'7201;

// What one of the runtime's copy and fill kernels moves. It follows the PacketRecord of its
// dispatch in the same commit, so that other packets need no room for it.
struct TransferRecord {
  uint64_t mark;  // kTransferMark
  uint64_t bytes;
  Direction direction;
  uint8_t unused[87];
};

// An asynchronous copy that the runtime accepted.
struct CopyRecord {
  uint64_t index;  // from 0, over the whole process
  uint64_t ticks;
  uint32_t tid;
  uint32_t context;
  uint64_t call;
  uint64_t bytes;
  uint64_t source;
  uint64_t destination;
  int32_t source_gpu;  // whose memory it is, as in Agent; -1 for the host's
  int32_t destination_gpu;
  uint64_t completion_signal;
  uint64_t dependency_count;
  uint64_t dependencies[5];  // the first of them
};

// With ROCPROXY_TIMING=1: when the GPU ran a packet or a copy. These come in any order, at most one
// for each, and after its record is committed.
struct TimeRecord {
  uint32_t queue;  // 0 for a copy
  uint32_t unused;
  uint64_t index;
  int64_t start_ns;  // CLOCK_BOOTTIME already
  int64_t end_ns;
};

// A packet that the GPU got from a plugin. It is committed before the GPU can see the packet.
struct ChangeRecord {
  uint8_t packet[64];
  uint64_t ticks;
  uint64_t index;  // of the program's packet
  uint32_t queue;
  int32_t offset;    // 0: in place of that packet. Otherwise injected, that far before or after it
  uint32_t plugins;  // who wrote it: bit n stands for the n-th kPlugin fact
  uint32_t code_epoch;
};

enum class RangeKind : uint8_t { kPush, kStart, kMark, kEnd, kText };

// A mark, or one end of a range. A beginning is committed before any record that has its context,
// but the end of a start/stop range may be in another thread's chunk, and be read first.
struct RangeRecord {
  RangeKind kind;
  uint8_t unrecorded;  // kMark, kEnd: 1 if all of it was left out on request, 2 if some of it was
  uint16_t depth;
  uint32_t tid;
  uint64_t id;      // never repeats in a process
  uint64_t parent;  // the pushed range around it, or 0. kEnd: with --range, a step's number plus 1
  uint64_t ticks;
};

struct RangeTextRecord {
  RangeKind kind;    // kText
  uint8_t text[31];  // the last is padded with NULs
};

static_assert(sizeof(PacketRecord) == 104 && sizeof(TransferRecord) == sizeof(PacketRecord));
static_assert(sizeof(RangeRecord) == sizeof(RangeTextRecord));

}  // namespace rocproxy::spool
