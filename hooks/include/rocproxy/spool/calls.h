// The records of HIP's and RCCL's calls.
//
// A call's record is written when the call begins, and committed when it returns. Meanwhile it lies
// between its chunk's `committed` and `pending`, where a reader finds the call that a thread is in.
// A run of polls stays there too, and is updated in place, until the thread makes another call.
#pragma once

#include <cstddef>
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
  kCollective,
  kGroup,
  kRcclDetails,  // marks an RcclRecord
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
enum class CallFlag : uint8_t { kBlocking = 1, kCaptured = 2, kHasBytes = 4, kByRccl = 8 };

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

enum class RcclOperation : uint8_t {
  kNone,
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kReduce,
  kBroadcast,
  kGather,
  kScatter,
  kAllToAll,
  kAllToAllV,
  kSend,
  kReceive,
  kInit,
  kSplit,
};

inline constexpr uint8_t kNoRcclValue = 255;

// The rest of one of RCCL's calls. It lies before the CallRecord, and is committed with it.
struct RcclRecord {
  uint64_t communicator = 0;  // the same in all its ranks; 0 if unknown
  // Its place among the rank's collectives on the communicator, in which joining is 0. Sends and
  // receives are numbered from 1 for each peer. It is -1 if it has none.
  int64_t sequence = -1;
  int32_t rank = -1;
  int32_t size = 0;
  int32_t peer = -1;  // or the root
  RcclOperation operation = RcclOperation::kNone;
  uint8_t datatype = kNoRcclValue;   // an ncclDataType_t
  uint8_t reduction = kNoRcclValue;  // an ncclRedOp_t
  uint8_t unused[28] = {};
  CallKind kind = CallKind::kRcclDetails;  // where a CallRecord has its own
  uint8_t also_unused[4] = {};
};

// What the record of a packet or a copy holds of its call, so that it can be decoded while the call
// is still open. It is 0 if no call was seen. The header's `calls` gives the number's upper bits.
inline constexpr int kTagStreamShift = 40;
constexpr uint64_t call_tag(const CallRecord& call) {
  return static_cast<uint32_t>(call.call) | uint64_t{call.api} << 32 |
         uint64_t{call.stream} << kTagStreamShift;
}

static_assert(sizeof(CallRecord) == 64 && sizeof(RcclRecord) == 64);
static_assert(offsetof(CallRecord, kind) == offsetof(RcclRecord, kind));

}  // namespace rocproxy::spool
