// The records of rocSHMEM's commands and host calls, and the event that describes it.
#pragma once

#include <cstdint>

namespace rocproxy::spool {

// A command that rocSHMEM's poll thread took from a ring. It is committed before rocSHMEM has it.
struct ShmemElementRecord {
  uint8_t element[192];  // as the GPU wrote it, stale fields included
  uint64_t ticks;        // of the pickup
  uint64_t index;        // the process's n-th pickup, from 0, counting those that have no record
  uint64_t seq;          // the same for its ring, since rocSHMEM started; its slot is seq % 512
  uint32_t queue;        // its ring, from 0
  uint32_t context;      // the newest open start/stop range, or 0; never an Unrecorded
};

enum class ShmemStep : uint32_t {
  kSubmitted,  // the progress thread began to carry it out; these come in the order of `index`
  kCompleted,  // with ROCPROXY_SHMEM_API=1; in any order
};

// What became of an element, after its record is committed. An element without a record may have
// steps too: one that was lost, or one that was still waiting when a pause ended.
struct ShmemStepRecord {
  uint64_t index;
  uint64_t ticks;
  ShmemStep step;
  uint32_t handler;  // kSubmitted: the slot of the transport's vtable that was called for it
};

// Where rocSHMEM's two threads stand; always current. Each has a cache line. The chunk is never
// closed. Read `submitted` before `picked_up`, and both before the records.
struct ShmemSnapshot {
  uint64_t picked_up;      // recorded, lost or left out
  uint64_t lost_elements;  // the spool had no room
  uint64_t unrecorded[3];  // left out on request, in the order of Unrecorded
  uint64_t unused[3];
  uint64_t submitted;
  uint64_t lost_steps;
  uint64_t heartbeat;  // ticks of a recent turn of the progress thread; 0 while there is none
  uint64_t agreed;     // puts and gets that rocSHMEM read as we do; only a sample is compared
  uint64_t disagreed;  // those that it read otherwise
  uint64_t spare[3];
};

// What an MPI call of rocSHMEM's stands for. Its arguments are the source, the destination, the
// bytes, the count, the peer or root, and the communicator.
enum class ShmemMpiCall : uint32_t {
  kPut,
  kGet,
  kFetchAndOp,
  kCompareAndSwap,
  kPoll,
  kFlush,
  kBarrier,
  kBroadcast,
  kReduce,
};
inline constexpr uint32_t kShmemProxyBit = 16;  // on a ShmemMpiCall of an untapped progress thread
inline constexpr uint32_t kFirstShmemFunction = 32;

// A host call, committed before it runs.
struct ShmemCallRecord {
  uint64_t index;  // from 0, over the whole process
  uint64_t ticks;
  uint32_t tid;
  uint32_t context;
  uint32_t function;       // a ShmemMpiCall, or the number in a kShmemFunction fact
  int32_t pe;              // -1 if unknown
  uint64_t arguments[10];  // of a function: the six integer registers, then the stack
};

struct ShmemReturnRecord {
  uint64_t index;
  uint64_t ticks;
};

enum class ShmemState : uint32_t {
  kNoRings,       // rocSHMEM is in the process, and has made no rings: its backend bypasses them
  kTapped,        // its elements are recorded
  kUnrecognised,  // it has made rings, which are not tapped; a kBlindSpot fact says why
};

enum class ShmemLayout : uint32_t {
  kUnknown,    // the elements cannot be decoded
  kV2,         // 2.x with an MPI that is not told yet: nothing from byte 124 on is known
  kV2OpenMpi,  // the size is at byte 136
  kV2Mpich,    // at 128
  kV3,         // at 144
};

enum class ShmemVerdict : uint32_t {
  kUnchecked,     // no put or get yet: the layout rests on the vtable and the MPI's name
  kConfirmed,     // rocSHMEM read a put or get just as we do
  kContradicted,  // it did not. The layout is kUnknown from then on, and a kBlindSpot fact says so
};

// What is known of rocSHMEM. It is written again whenever that changes, and the last one holds for
// all elements: with 2.x, the MPI may be told only after the first of them.
struct Shmem {  // text: its vendor string, if it has one
  ShmemState state;
  ShmemLayout layout;
  ShmemVerdict verdict;
  uint32_t slots;   // of the transport's vtable: 23 in 2.x, 21 or 22 in 3.x; 0 if not found
  uint32_t queues;  // rings
  int32_t pe;       // -1 unless kTapped
  int32_t pes;      // 0 unless kTapped
  uint32_t unused;
};

}  // namespace rocproxy::spool
