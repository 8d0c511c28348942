// The records of HIP's calls.
//
// A call's record is written when the call begins, and committed when it returns. Meanwhile it lies
// between its chunk's `committed` and `pending`, where a reader finds the call that a thread is in.
// A run of polls stays there too, and is updated in place, until the thread makes another call.
#pragma once

#include <cstdint>

namespace rocproxy::spool {

enum class CallKind : uint8_t {
  kLaunch,
  kGraphLaunch,
  kCopy,
  kFill,
  kPrefetch,
  kRecord,
  kWait,
  kCallback,
  kSynchronize,
  kPoll,
  kAllocate,
  kFree,
  kLoad,
  kCreate,
  kUpdate,
  kDestroy,
  kCapture,
};

enum class Direction : uint8_t {
  kNone,
  kHostToHost,
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice
};
enum class HostMemory : uint8_t { kNone, kPageable, kPinned, kManaged };

// The bits of a record's `flags`.
enum class CallFlag : uint8_t { kBlocking = 1, kCaptured = 2, kHasBytes = 4 };

inline constexpr uint32_t kNoStream = (1U << 24) - 1;  // all other numbers are below it

struct CallRecord {
  uint64_t call;       // from 1, over the whole process
  uint64_t ticks;      // when it began
  uint64_t end_ticks;  // 0 until it has returned
  uint64_t bytes;      // kPoll: the calls in the run
  uint64_t handle;     // the memory, event, graph or module that it made or used; else 0
  uint32_t tid;
  uint32_t context;
  uint32_t stream;
  int32_t result;
  int16_t gpu;  // whose memory it is; -1 for the host's
  uint8_t api;  // the position of its name in the kHipFunctions fact, from 1
  CallKind kind;
  uint8_t flags;
  Direction direction;
  HostMemory host_memory;
  uint8_t unused;
};

// What the record of a packet or a copy holds of its call, so that it can be decoded while the call
// is still open. It is 0 if no call was seen. The header's `calls` gives the number's upper bits.
constexpr uint64_t call_tag(const CallRecord& call) {
  return static_cast<uint32_t>(call.call) | uint64_t{call.api} << 32 | uint64_t{call.stream} << 40;
}

static_assert(sizeof(CallRecord) == 64);

}  // namespace rocproxy::spool
