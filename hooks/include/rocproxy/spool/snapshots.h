// Where the queues stand and what their signals hold. One chunk, which is never closed, has
// kBuffers buffers: a Snapshot, kMaxQueues QueueSnapshots and kMaxSnapshotSignals SignalSnapshots.
// The first two are filled in turn, so that one is whole whenever the process dies; the last at a
// queue error or memory fault.
#pragma once

#include <cstdint>

namespace rocproxy::spool {

inline constexpr uint32_t kBuffers = 3;
inline constexpr uint32_t kMaxSnapshotSignals = 900;

struct Snapshot {
  uint64_t sequence;  // rises; 0 while the buffer is filled. Read it before and after the rest
  uint64_t ticks;
  uint32_t queues;  // entries in use
  uint32_t signals;
  uint32_t faulted;  // 1 from a memory fault on
  int32_t fault_gpu;
  uint64_t fault_address;
  uint64_t callback_since;  // ticks when the oldest running signal handler was called
  uint32_t callback_tid;    // its thread; 0 if none is running
  uint32_t unused;
};

struct QueueSnapshot {  // the indices are as in QueueState, and were read before the signals
  uint32_t queue;
  uint32_t unused;
  uint64_t reserved;
  uint64_t submitted;
  uint64_t consumed;
  uint64_t moved;  // ticks when a packet was last found consumed or finished, or new work came
  uint64_t grew;   // ticks of the first snapshot with this `submitted`
};

enum class SignalSource : uint32_t { kHost, kPacket, kCopy };

inline constexpr int64_t kUnreadValue = INT64_MAX;  // the signal is destroyed

struct SignalSnapshot {  // one for each mention of a signal of which something is known
  uint64_t handle;
  int64_t value;
  uint64_t spent;     // ticks when it was last seen at or below zero; 0 if unknown
  uint64_t advanced;  // kCopy: ticks when an earlier copy was last found finished; 0 if never
  uint32_t waiter;    // kHost: the thread that waits for it
  SignalSource source;
};

}  // namespace rocproxy::spool
