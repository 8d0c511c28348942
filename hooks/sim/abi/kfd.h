// The interface of Linux's amdkfd driver, as far as the simulator answers it.
//
// Argument structures grow at their end between releases, so each is declared only up to the last
// field that every runtime passes. tests/sim/test_abi.py holds them against the installed headers.
#pragma once

#include <array>
#include <cstdint>

namespace rocproxy::sim::kfd {

constexpr unsigned kIoctlType = 'K';

enum class Request : uint8_t {
  kGetVersion = 0x01,
  kCreateQueue = 0x02,
  kDestroyQueue = 0x03,
  kSetMemoryPolicy = 0x04,
  kGetClockCounters = 0x05,
  kUpdateQueue = 0x07,
  kCreateEvent = 0x08,
  kDestroyEvent = 0x09,
  kSetEvent = 0x0a,
  kResetEvent = 0x0b,
  kWaitEvents = 0x0c,
  kSetScratchBacking = 0x11,
  kGetTileConfig = 0x12,
  kSetTrapHandler = 0x13,
  kGetApertures = 0x14,
  kAcquireVm = 0x15,
  kAllocateMemory = 0x16,
  kFreeMemory = 0x17,
  kMapMemory = 0x18,
  kUnmapMemory = 0x19,
  kSetCuMask = 0x1a,
  kGetDmabufInfo = 0x1c,
  kImportDmabuf = 0x1d,
  kAllocateGws = 0x1e,
  kSvm = 0x20,
  kSetXnackMode = 0x21,
  kAvailableMemory = 0x23,
  kExportDmabuf = 0x24,
  kRuntimeEnable = 0x25,
  // Only AMD's out-of-tree driver has these.
  kImportIpcHandle = 0x80,
  kExportIpcHandle = 0x81,
  kOldDebugTrap = 0x82,
};

struct Version {
  uint32_t major_version;
  uint32_t minor_version;
};

struct ClockCounters {
  uint64_t gpu_clock_counter;
  uint64_t cpu_clock_counter;
  uint64_t system_clock_counter;
  uint64_t system_clock_freq;
};

struct Apertures {
  uint64_t lds_base;
  uint64_t lds_limit;
  uint64_t scratch_base;
  uint64_t scratch_limit;
  uint64_t gpuvm_base;
  uint64_t gpuvm_limit;
  uint32_t gpu_id;
};

struct GetApertures {
  Apertures* apertures;
  uint32_t num_of_nodes;
};

struct TileConfig {
  uint64_t tile_config_ptr;
  uint64_t macro_tile_config_ptr;
  uint32_t num_tile_configs;
  uint32_t num_macro_tile_configs;
};

struct XnackMode {
  int32_t xnack_enabled;  // negative asks for the current mode
};

// Tells the runtime that core dumps are the driver's job, so that it attempts none itself.
constexpr uint32_t kDriverDumpsCore = 1U << 31;

struct RuntimeEnable {
  uint64_t r_debug;
  uint32_t mode_mask;
  uint32_t capabilities_mask;
};

// ---- Memory ----

constexpr uint32_t kMemoryVram = 1U << 0;
constexpr uint32_t kMemoryUserptr = 1U << 2;
constexpr uint32_t kMemoryDoorbell = 1U << 3;
constexpr uint32_t kMemoryWritable = 1U << 31;

struct AllocateMemory {
  uint64_t va_addr;
  uint64_t size;
  uint64_t handle;
  uint64_t mmap_offset;  // in: a userptr's CPU address; out: where to map the render node
  uint32_t gpu_id;
  uint32_t flags;
};

struct FreeMemory {
  uint64_t handle;
};

struct MapMemory {
  uint64_t handle;
  uint64_t device_ids_array_ptr;
  uint32_t n_devices;
  uint32_t n_success;
};

struct ExportDmabuf {
  uint64_t handle;
  uint32_t flags;
  int32_t dmabuf_fd;
};

struct DmabufInfo {
  uint64_t size;
  void* metadata_ptr;
  uint32_t metadata_size;  // in: the room; out: the size
  uint32_t gpu_id;
  uint32_t flags;
  int32_t dmabuf_fd;
};

struct ImportDmabuf {
  uint64_t va_addr;
  uint64_t handle;
  uint32_t gpu_id;
  int32_t dmabuf_fd;
};

struct ExportIpcHandle {
  uint64_t handle;
  std::array<uint32_t, 4> share_handle;
  uint32_t gpu_id;
  uint32_t flags;
};

struct ImportIpcHandle {
  uint64_t handle;
  uint64_t va_addr;
  uint64_t mmap_offset;
  std::array<uint32_t, 4> share_handle;
  uint32_t gpu_id;
  uint32_t flags;
};

struct AvailableMemory {
  uint64_t available;
  uint32_t gpu_id;
};

// ---- Queues ----

enum class QueueType : uint32_t { kPm4, kSdma, kAql, kSdmaXgmi, kSdmaByEngine };

struct CreateQueue {
  uint64_t ring_base_address;
  uint64_t write_pointer_address;
  uint64_t read_pointer_address;
  uint64_t doorbell_offset;
  uint32_t ring_size;
  uint32_t gpu_id;
  QueueType queue_type;
  uint32_t queue_percentage;
  uint32_t queue_priority;
  uint32_t queue_id;
  uint64_t eop_buffer_address;
  uint64_t eop_buffer_size;
  uint64_t ctx_save_restore_address;
};

struct DestroyQueue {
  uint32_t queue_id;
};

struct UpdateQueue {
  uint64_t ring_base_address;
  uint32_t queue_id;
  uint32_t ring_size;
  uint32_t queue_percentage;  // 0 suspends the queue
  uint32_t queue_priority;
};

struct SetCuMask {
  uint32_t queue_id;
  uint32_t num_cu_mask;  // in bits
  const uint32_t* cu_mask_ptr;
};

// The start of a queue's context save area.
struct SaveAreaHeader {
  uint32_t wave_state[4];
  uint32_t debug_offset;
  uint32_t debug_size;
  uint64_t err_payload_addr;
  uint32_t err_event_id;
};

// ---- Events ----

enum class EventType : uint32_t { kSignal = 0, kDebug = 5, kMemory = 8 };
constexpr uint32_t kSignalEventLimit = 4096;
constexpr uint32_t kWaitForever = UINT32_MAX;
enum class WaitResult : uint32_t { kComplete, kTimeout };

struct CreateEvent {
  uint64_t event_page_offset;
  uint32_t event_trigger_data;
  EventType event_type;
  uint32_t auto_reset;
  uint32_t node_id;
  uint32_t event_id;
  uint32_t event_slot_index;
};

// The argument for destroying, setting and resetting an event.
struct EventId {
  uint32_t event_id;
};

struct MemoryException {
  uint32_t not_present;
  uint32_t read_only;
  uint32_t no_execute;
  uint32_t imprecise;
  uint64_t va;
  uint32_t gpu_id;
  uint32_t error_type;
};

struct EventData {
  union {
    MemoryException memory_exception_data;
    uint64_t last_event_age;  // of a signal event; 0 if the runtime does not track ages
  };
  uint64_t kfd_event_data_ext;
  uint32_t event_id;
};

struct WaitEvents {
  EventData* events_ptr;
  uint32_t num_events;
  uint32_t wait_for_all;
  uint32_t timeout;  // in milliseconds
  WaitResult wait_result;
};

}  // namespace rocproxy::sim::kfd
