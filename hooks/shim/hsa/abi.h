// The HSA types and constants that the shim needs, declared here so that it builds without ROCm
// and serves every release. tests/shim/hsa/test_abi.py holds them against the installed headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocproxy::hsa {

using Status = uint32_t;
inline constexpr Status kSuccess = 0;
inline constexpr Status kError = 0x1000;

template <typename Tag>
struct Handle {
  uint64_t handle;
};
using Agent = Handle<struct AgentTag>;
using Signal = Handle<struct SignalTag>;
using Region = Handle<struct RegionTag>;
using Pool = Handle<struct PoolTag>;
using Executable = Handle<struct ExecutableTag>;
using Symbol = Handle<struct SymbolTag>;
using CodeObjectReader = Handle<struct CodeObjectReaderTag>;
using LoadedCodeObject = Handle<struct LoadedCodeObjectTag>;
using Semaphore = Handle<struct SemaphoreTag>;

struct alignas(16) Packet {
  uint32_t first_word;  // the header, and two bytes that must appear together with it
  // The body, in two parts so that each can be copied with aligned moves.
  uint32_t head[3];
  uint64_t tail[6];
};

struct PacketSignals {  // a Packet, as far as it names signals
  uint32_t first_word;
  uint32_t workgroup_xy;         // 0 in a barrier
  uint64_t dependencies[5];      // of a barrier
  uint64_t dispatch_dependency;  // of an extended dispatch
  uint64_t completion;
};

// The type of a slot that holds no packet. Zero is not it: that is a valid vendor packet.
inline constexpr uint32_t kInvalidType = 1;
constexpr bool is_valid(uint32_t first_word) { return (first_word & 0xff) != kInvalidType; }

inline constexpr uint32_t kCooperativeQueue = 2;

struct Queue {  // hsa_queue_t
  uint32_t type;
  uint32_t features;
  Packet* ring;
  Signal doorbell;
  uint32_t size;
  uint32_t reserved;
  uint64_t id;
};

struct AmdQueue {  // the start of amd_queue_t, which every GPU queue really is
  Queue queue;
  uint8_t capabilities[16];
  uint64_t write_index;
  uint8_t apertures_and_limits[64];
  uint64_t read_index;
};

inline uint64_t& completion_signal(Packet& packet) { return packet.tail[5]; }

struct AmdSignal {  // the start of amd_signal_t
  int64_t kind;
  int64_t value;
  uint8_t event[16];
  uint64_t start;
  uint64_t end;
};

// A handle is the address of these fields, but the newest runtimes put hints in its low bits.
inline AmdSignal* fields_of(Signal signal) {
  const uint64_t hints = (signal.handle & 1) != 0 ? 0x3ff : 0x3f;
  return reinterpret_cast<AmdSignal*>(signal.handle & ~hints);
}

inline constexpr int64_t kUserSignal = 1;  // a kind
inline constexpr uint64_t kGpuOnlySignal = 1;
inline constexpr uint64_t kSharedSignal = 2;

struct TimeSpan {  // in ticks of the runtime's system clock
  uint64_t start;
  uint64_t end;
};
enum class SystemInfo : uint32_t { kTimestamp = 2, kTimestampFrequency = 3 };

struct PointerInfo {  // the start of hsa_amd_pointer_info_t
  uint32_t size;
  uint32_t type;
  uint64_t base;
  uint8_t extent_and_user_data[24];
  Agent owner;
};
inline constexpr uint32_t kUnknownPointer = 0;
inline constexpr uint32_t kLockedPointer = 2;

struct PitchedPointer {
  void* base;
  size_t pitch;
  size_t slice;
};
struct Extent {
  uint32_t x, y, z;
};
enum class CopyDirection : uint32_t { kToDevice = 1, kToHost = 2 };

enum class CopyKind : uint16_t {
  kLinear,
  kBroadcast,
  kSwap,
  kIndirectSource,
  kIndirectDestination,
  kIndirectBoth,
  kBoxes
};

struct BoxOrigin {  // hsa_amd_memory_copy_rect_ptr_t
  PitchedPointer memory;
  Extent offset;
};

// hsa_amd_memory_copy_op_t. No runtime that we can test on has it: the layout is read from AMD's
// development branch. With `entries` above 0, the four plain words are the addresses of lists that
// long, except that a broadcast keeps its one source and size.
struct CopyOperation {
  uint16_t version;
  CopyKind kind;
  uint16_t entries;
  uint16_t traffic_class;
  Signal completion;
  uint64_t source;
  Agent source_agent;
  uint64_t destination_agent;
  uint64_t destination;
  uint64_t bytes;
  uint64_t bytes_back;  // of a swap without lists
  uint8_t raw_wait_and_signal[64];
};
static_assert(sizeof(CopyOperation) == 128 && sizeof(BoxOrigin) == 40);
inline constexpr uint16_t kCopyOperationVersion = 1;

struct SystemEvent {  // the start of hsa_amd_event_t, as a memory fault fills it
  uint32_t type;
  Agent agent;
  uint64_t address;
};
inline constexpr uint32_t kMemoryFaultEvent = 0;

using QueueErrorCallback = void (*)(Status, Queue* source, void* data);

// hsa_amd_queue_create_desc_t. No runtime that we can test on has it: the layout is read from AMD's
// development branch.
struct QueueRequest {
  uint16_t version;
  uint16_t flags;
  uint8_t engine;
  uint32_t ring_bytes;
  uint32_t priority;
  QueueErrorCallback callback;
  void* data;
  Queue* created;
  uint8_t engine_settings[56];
};
static_assert(sizeof(QueueRequest) == 96);
inline constexpr uint16_t kQueueRequestVersion = 1;
inline constexpr uint16_t kDescriptorInDeviceMemory = 2;
inline constexpr uint8_t kCopyEngine = 1;

enum class QueueInfo : uint32_t {
  kDoorbellAddress = 1,
  kMetadataRing = 8,
  kReadPointer = 15,
  kWritePointer = 16
};

enum class AgentInfo : uint32_t {
  kName = 0,
  kQueueMinSize = 13,
  kQueueMaxSize = 14,
  kNode = 16,
  kDevice = 17
};
inline constexpr size_t kAgentNameBytes = 64;
inline constexpr uint32_t kGpuDevice = 1;

enum class RegionInfo : uint32_t { kSegment = 0, kGlobalFlags = 1 };
inline constexpr uint32_t kGlobalSegment = 0;
inline constexpr uint32_t kKernargFlag = 1;
enum class PoolInfo : uint32_t { kGlobalFlags = 1 };
inline constexpr uint32_t kCoarseGrainedFlag = 4;

enum class SymbolInfo : uint32_t {
  kType = 0,
  kNameLength = 1,
  kName = 2,
  kAgent = 20,
  kKernelObject = 22,
};
inline constexpr uint32_t kKernelSymbol = 1;

enum class CodeObjectInfo : uint32_t {
  kImage = 5,
  kImageBytes = 6,
  kBase = 9,
  kBytes = 10,
  kUriLength = 11,
  kUri = 12
};

inline constexpr uint16_t kLoaderExtension = 0x201;
struct Loader {  // hsa_ven_amd_loader_1_01_pfn_t
  Status (*query_host_address)(uint64_t device_address, const void** host_address);
  void* query_segment_descriptors;
  void* query_executable;
  Status (*iterate_loaded_code_objects)(Executable, Status (*)(Executable, LoadedCodeObject, void*),
                                        void*);
  Status (*loaded_code_object_get_info)(LoadedCodeObject, CodeObjectInfo, void*);
};

// Every API table starts with this; function pointers follow.
struct TableVersion {
  uint32_t major;
  uint32_t bytes;  // `minor_id`: the size of the whole table
  uint32_t step;
  uint32_t reserved;
};

struct RootTable {  // the start of HsaApiTable
  TableVersion version;
  TableVersion* core;
  TableVersion* amd;
};

}  // namespace rocproxy::hsa
