// The spool: the only contract between the shim, which writes it, and the collector.
//
// The launcher makes a folder and names it in ROCPROXY_SPOOL. The folder holds:
//
//   tally               one Tally, zeroed and reserved on disk by the launcher
//   <pid>-<n>.spool     one per process that has something to record; no name ever repeats
//
//   | Header | QueueState x kMaxQueues | Chunk x max_chunks | pad | chunk 0 | chunk 1 | ...
//                                                                 ^ data_offset
//
// A spool gets its name once its header is whole. Its writer holds an exclusive flock on it until
// the process exits, is killed or calls exec, so a reader that gets a shared lock knows that
// nothing more will come. Nothing in the file depends on a clean exit.
//
// A chunk has one writer at a time, and its state says who may touch it:
//
//   kFree --shim--> kOpen --shim--> kClosed --collector--> kFree
//
// The shim sets every other field of a Chunk before kOpen, and raises `committed` only over whole
// records. A reader takes `state`, then `committed`, then the bytes. It frees a closed chunk once
// the records are safe in the trace, by storing kFree to `state` and to nothing else.
//
// An event is committed before any record that relies on it. So a reader that takes the marks of
// the record chunks first, and looks for event chunks afterwards, knows every queue and kernel.
//
// Times are ticks, which Anchor events map to nanoseconds. Fields are little-endian.
#pragma once

#include <cstdint>

namespace rocproxy::spool {

inline constexpr uint64_t kMagic = 0x4c4f4f5053505852;  // "RXPSPOOL"
inline constexpr uint32_t kVersion = 1;
inline constexpr uint32_t kChunkBytes = 256 * 1024;
inline constexpr uint32_t kMaxQueues = 1024;  // alive at one time
// With ROCPROXY_STACKS=1, a record's `tid` has this bit, and below it the number of a Sender.
inline constexpr uint32_t kSenderBit = 1U << 31;

// What a process counts when it has no spool. All processes of a launch share it and add to it.
struct Tally {
  uint64_t unrecorded_processes;  // used HSA, but could not make a spool
  uint64_t unrecorded_packets;    // forwarded by those processes
  uint64_t spool_errno;           // why the last of them could not
  // Processes that exited with the runtime in memory, without the runtime having called the shim:
  uint64_t never_attached;     // all of them: hsa_init failed, was not called, or skipped us
  uint64_t tools_lib_changed;  // those that had changed a variable that loads the shim
  uint64_t unused[3];
};

enum class Ending : uint32_t {
  kUnknown,  // still running, or ended by a signal, _exit or exec
  kExited,   // called exit or returned from main; `exit_status` is set
};

struct alignas(64) Header {
  uint64_t magic;
  uint32_t version;
  uint32_t pid;
  uint32_t max_chunks;   // entries in the chunk table, from ROCPROXY_SPOOL_LIMIT
  uint32_t used_chunks;  // chunks that were ever opened; only rises. The file may hold more
  uint64_t data_offset;
  Ending ending;
  int32_t exit_status;
  uint64_t lost_packets;  // forwarded but not recorded, over all queues
  uint64_t lost_events;
  uint32_t loss_errno;  // why a chunk was last refused; EFBIG stands for the spool's own limit
  uint32_t unused;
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
enum class ChunkKind : uint32_t {
  kEvents,   // Event headers, each followed by its payload
  kPackets,  // PacketRecords of one queue, in index order
  // Each of the others is written by one thread at a time, and has no label.
  kCopies,         // CopyRecords
  kTimes,          // TimeRecords
  kChanges,        // ChangeRecords
  kRanges,         // RangeRecords, each followed by the RangeTextRecords of its name
  kLooks,          // boards, which are overwritten in place: see Look
  kShmemElements,  // ShmemElementRecords
  kShmemSteps,     // ShmemStepRecords
  kShmemLook,      // one ShmemLook, which is overwritten in place
  kShmemCalls,     // ShmemCallRecords
  kShmemReturns,   // ShmemReturnRecords
};
inline constexpr uint32_t kChunkKinds = 12;

struct alignas(64) Chunk {
  ChunkState state;
  ChunkKind kind;
  uint32_t committed;       // bytes
  uint32_t queue;           // kPackets
  uint64_t sequence;        // from 1, in the order of opening; never repeats
  uint64_t first_index;     // kPackets: the whole value, of which records keep the low 32 bits;
  uint64_t first_doorbell;  // each record's lies less than 2^32 above it
  uint64_t unused[3];
};

// A record's `context` is 0, or the low 32 bits of its range's id, or one of these. A packet with
// one of these has no record; a copy has, and the collector counts it.
enum class Unrecorded : uint32_t { kPaused = 0xfffffffd, kBeforeDelay, kAfterDuration };
inline constexpr auto kFirstUnrecorded = static_cast<uint32_t>(Unrecorded::kPaused);

struct PacketRecord {
  uint8_t packet[64];   // as the program wrote it
  uint64_t ticks;       // when its slot was reserved
  uint32_t tid;         // who reserved it; 0 if unknown
  uint32_t context;     // at that time
  uint32_t index;       // low 32 bits
  uint32_t doorbell;    // low 32 bits: the queue's n-th ring that carried packets, from 0
  uint32_t depth;       // packets ahead of it that the GPU had not consumed
  uint32_t code_epoch;  // its kernel is the last one loaded at that address up to this epoch
};

// An asynchronous copy that the runtime accepted.
struct CopyRecord {
  uint64_t index;  // from 0, over the whole process
  uint64_t ticks;
  uint32_t tid;
  uint32_t context;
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
  uint8_t unrecorded;  // kMark, kEnd: 1 if all of it fell in a pause or outside the window
  uint16_t depth;
  uint32_t tid;
  uint64_t id;      // never repeats in a process
  uint64_t parent;  // the pushed range around it, or 0
  uint64_t ticks;
};

struct RangeTextRecord {
  RangeKind kind;    // kText
  uint8_t text[31];  // the last is padded with NULs
};

// Where the queues stand and what their signals hold. One chunk, which is never closed, has kBoards
// boards: a Look, kMaxQueues QueueLooks and kMaxLookSignals SignalLooks. The first two are filled
// in turn, so that one is whole whenever the process dies; the last at a queue error or memory
// fault.
inline constexpr uint32_t kBoards = 3;
inline constexpr uint32_t kMaxLookSignals = 1024;

struct Look {
  uint64_t sequence;  // rises; 0 while the board is being filled. Read it before and after the rest
  uint64_t ticks;
  uint32_t queues;  // entries in use
  uint32_t signals;
  uint32_t faulted;  // 1 from a memory fault on
  int32_t fault_gpu;
  uint64_t fault_address;
};

struct QueueLook {  // the indices are as in QueueState, and were read before the signals
  uint32_t queue;
  uint32_t unused;
  uint64_t reserved;
  uint64_t submitted;
  uint64_t consumed;
  uint64_t moved;  // ticks of the first look with this `consumed`, or with work after none
  uint64_t grew;   // ticks of the first look with this `submitted`
};

enum class SignalSource : uint32_t { kHost, kPacket, kCopy };

inline constexpr int64_t kUnreadValue = INT64_MAX;  // the signal is destroyed

struct SignalLook {  // one for each mention of a signal of which something is known
  uint64_t handle;
  int64_t value;
  uint64_t spent;   // ticks when it was last seen at or below zero; 0 if unknown
  uint32_t waiter;  // kHost: the thread that waits for it
  SignalSource source;
};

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
struct ShmemLook {
  uint64_t picked_up;      // recorded, lost or left out
  uint64_t lost_elements;  // the spool had no room
  uint64_t unrecorded[3];  // left out on request, in the order of Unrecorded
  uint64_t unused[3];
  uint64_t submitted;
  uint64_t lost_steps;
  uint64_t
      heartbeat;    // ticks of a recent turn of the progress thread; 0 before it and once it ends
  uint64_t agreed;  // puts and gets that rocSHMEM read as we do; only a sample is compared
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

// With ROCPROXY_SHMEM_API=1 the launcher plans patches, at the socket `planner` in the folder. The
// shim sends a request, and reads a ShmemPlan, its ShmemPatches and its text.
inline constexpr uint32_t kMaxShmemPatches = 4096;

struct ShmemPlanRequest {
  uint64_t base;   // what the loader added to the object's addresses
  uint64_t stubs;  // where the stubs will lie, one after the other
  uint64_t thunk;  // where a stub goes once it has pushed the number of its patch
  uint8_t path[4096];
};

struct ShmemPlan {  // text: a sentence on what is left unpatched, if anything is
  uint32_t patches;
  uint32_t text_bytes;
};

enum class ShmemPatchRole : uint32_t { kCall, kNotifyThread, kNotifyStatus };

struct ShmemPatch {
  uint64_t address;
  uint64_t resume;  // the moved instructions, within the stub
  ShmemPatchRole role;
  uint32_t original_bytes;
  uint8_t original[19];  // what must be at the address
  uint8_t jump[5];       // what replaces the first of that
  uint8_t stub[64];
  uint8_t symbol[256];  // ends with NUL
};

enum class EventKind : uint32_t {
  kAnchor = 1,
  kFact,
  kAgent,
  kQueueCreated,
  kQueuePriority,
  kQueueError,
  kQueueDestroyed,
  kCodeObject,
  kKernel,
  kHostObject,
  kReturnAddress,
  kStack,
  kSender,
  kShmem,
};

// Followed by the structure of its kind, then `text_bytes` of text, then padding to `bytes`.
struct Event {
  EventKind kind;
  uint32_t bytes;  // all of it, this header included; a multiple of 8
  uint32_t text_bytes;
  uint32_t unused;
  uint64_t ticks;
};

// The clocks at the event's ticks. A spool opens with two; more follow, at most a second apart.
struct Anchor {
  int64_t boot_ns;  // CLOCK_BOOTTIME, the clock of the trace
  int64_t wall_ns;  // CLOCK_REALTIME
};

enum class FactKey : uint32_t {
  kCommand = 1,    // arguments, each ended by NUL
  kVariable,       // NAME=value, for each variable that starts with a prefix in ROCPROXY_KEEP_ENV
  kRuntimeFile,    // the resolved path of the HSA runtime, once for each hsa_init that starts it
  kRuntimeApi,     // the versions and sizes of its API tables
  kBlindSpot,      // a sentence: why this process may have sent packets that are not recorded
  kPlugin,         // the name of a plugin that was loaded
  kPluginError,    // a sentence: a plugin was not loaded, or had changes refused
  kShmemFunction,  // a number, a space and the symbol of a patched function, at its first call
  kShmemNote,      // a sentence: which host calls are not recorded, or not by name
};

struct Fact {  // text: the value
  FactKey key;
  uint32_t unused;
};

struct Agent {  // text: its name, such as gfx90a
  uint64_t handle;
  uint32_t node;  // the driver's number for it
  int32_t gpu;    // its position among the GPUs; -1 for any other agent
};

enum class QueueMode : uint32_t {
  kProxied,
  kUnproxied,  // works, but none of its packets is recorded
};

struct QueueCreated {  // text: why it is not proxied
  uint32_t queue;      // from 1; never repeats in a process
  QueueMode mode;
  uint64_t agent;        // handle; 0 for a soft queue
  uint64_t ring;         // the real ring's address
  uint64_t hsa_id;       // hsa_queue_t.id
  uint64_t first_index;  // its write index when we first saw it
  uint32_t size;         // slots
  uint32_t type;         // hsa_queue_type_t
};

struct QueuePriority {
  uint32_t queue;
  uint32_t priority;  // hsa_amd_queue_priority_t; normal until this event
};

struct QueueError {  // text: the runtime's message
  uint32_t queue;
  uint32_t status;
};

struct QueueDestroyed {  // the last values of its QueueState
  uint32_t queue;
  uint32_t unused;
  uint64_t reserved;
  uint64_t submitted;
  uint64_t consumed;
  uint64_t lost;
  uint64_t injected;
  uint64_t unrecorded[3];
};

struct CodeObject {  // text: its URI, or nothing if the loader has none
  uint64_t base;     // the device addresses that it covers
  uint64_t bytes;
  uint32_t code_epoch;
  uint32_t unused;
};

struct Kernel {  // text: its symbol, as the runtime spells it
  uint64_t object;
  uint64_t agent;
  uint32_t code_epoch;
  uint32_t has_descriptor;
  uint8_t descriptor[64];
};

// The next four are numbered from 1, each kind by itself, and come before what refers to them.

struct HostObject {  // an executable or a library. text: its path, as /proc/self/maps has it
  uint32_t object;
  uint32_t build_id_bytes;
  uint64_t base;   // what the loader first added to its addresses
  uint64_t start;  // its lowest address, without the base
  uint64_t bytes;  // of the file; 0 if that was gone
  int64_t modified_ns;
  uint8_t build_id[64];
};

struct ReturnAddress {  // text: in HIP, the name under which its function logs, if any
  uint32_t address;
  uint32_t object;
  uint64_t offset;         // without the object's base
  uint64_t callee_offset;  // the imported function that was called
  uint32_t callee_object;  // 0 for any other call
  uint32_t unused;
};

struct Stack {  // text: the HSA call, then its ReturnAddresses from the innermost, with spaces
  uint32_t stack;
  uint32_t unused;
};

struct Sender {
  uint32_t sender;
  uint32_t tid;
  uint32_t stack;
  uint32_t unused;
};

enum class ShmemState : uint32_t {
  kNoRings,       // rocSHMEM is in the process, and has made no rings: its backend bypasses them
  kTapped,        // its elements are recorded
  kUnrecognised,  // it has made rings, which are not tapped; a kBlindSpot fact says why
};

enum class ShmemLayout : uint32_t {
  kUnknown,    // the elements cannot be decoded
  kV2,         // 2.x, before a put or get has told the MPI: nothing from byte 124 on is known
  kV2OpenMpi,  // the size is at byte 136
  kV2Mpich,    // at 128
  kV3,         // at 144
};

enum class ShmemVerdict : uint32_t {
  kUnchecked,     // no put or get yet: the layout rests on the vtable's length
  kConfirmed,     // rocSHMEM read a put or get just as we do
  kContradicted,  // it did not. The layout is kUnknown from then on, and a kBlindSpot fact says so
};

// What is known of rocSHMEM. It is written again whenever that changes, and the last one holds for
// all elements: with 2.x, the MPI is often told only after the first of them.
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

static_assert(sizeof(Tally) == 64 && sizeof(Header) == 64);
static_assert(sizeof(QueueState) == 128 && sizeof(Chunk) == 64);
static_assert(sizeof(RangeRecord) == sizeof(RangeTextRecord));
static_assert(sizeof(PacketRecord) == 96 && sizeof(Event) == 24);

}  // namespace rocproxy::spool
