// What a packet processor reads and writes: AQL packets, signals, queues and kernel descriptors.
// tests/sim/test_abi.py holds these against the installed headers.
#pragma once

#include <array>
#include <cstdint>

namespace rocproxy::sim::aql {

enum class Type : uint8_t { kVendor, kInvalid, kDispatch, kBarrierAnd, kAgentDispatch, kBarrierOr };
enum class VendorFormat : uint8_t { kPm4 = 1, kBarrierValue, kExtendedDispatch };
enum class Condition : uint32_t { kEqual, kNotEqual, kLess, kGreaterOrEqual };

constexpr bool holds(Condition condition, int64_t value, int64_t reference) {
  switch (condition) {
    case Condition::kEqual:
      return value == reference;
    case Condition::kNotEqual:
      return value != reference;
    case Condition::kLess:
      return value < reference;
    case Condition::kGreaterOrEqual:
      return value >= reference;
  }
  return false;
}

struct Header {
  Type type;
  uint8_t ordering;  // the barrier bit and the fence scopes
};

constexpr uint8_t kBarrierBit = 1;

// The fields that every packet shares. std::bit_cast gives the views below.
struct Packet {
  Header header;
  VendorFormat format;  // of a vendor packet
  std::array<uint8_t, 53> body;
  uint64_t completion_signal;
};

constexpr unsigned kDimensionsMask = 3;

struct Dispatch {
  Header header;
  uint16_t setup;
  std::array<uint16_t, 3> workgroup_size;
  uint16_t reserved0;
  std::array<uint32_t, 3> grid_size;
  uint32_t private_segment_size;
  uint32_t group_segment_size;
  uint64_t kernel_object;
  uint64_t kernarg_address;
  uint64_t reserved2;
  uint64_t completion_signal;
};

struct ExtendedDispatch {
  Header header;
  VendorFormat format;
  uint8_t setup;
  std::array<uint16_t, 3> workgroup_size;
  uint16_t reserved0;
  uint32_t cluster_count_x;
  uint16_t cluster_count_y;
  uint16_t cluster_count_z;
  std::array<uint8_t, 3> cluster_size;
  uint8_t hints;
  uint32_t private_segment_size;
  uint32_t group_segment_size;
  uint64_t kernel_object;
  uint64_t kernarg_address;
  uint64_t dep_signal;
  uint64_t completion_signal;
};

struct Barrier {
  Header header;
  std::array<uint16_t, 3> reserved0;
  std::array<uint64_t, 5> dep_signal;
  uint64_t reserved2;
  uint64_t completion_signal;
};

struct BarrierValue {
  Header header;
  VendorFormat format;
  std::array<uint8_t, 5> reserved0;
  uint64_t signal;
  int64_t value;
  int64_t mask;
  Condition cond;
  std::array<uint32_t, 5> reserved1;
  uint64_t completion_signal;
};

// What a signal handle points at (amd_signal_t).
struct Signal {
  int64_t kind;
  int64_t value;
  uint64_t event_mailbox_ptr;  // 0 if nobody can sleep on this signal
  uint32_t event_id;
  uint32_t reserved1;
  uint64_t start_ts;
  uint64_t end_ts;
};

constexpr uint32_t kQueueProfiling = 1U << 3;
constexpr uint32_t kQueueScratchOnce = 1U << 4;

// The runtime's description of a queue (amd_queue_t). The driver is told only where its read
// index is, and finds the rest from there.
struct Queue {
  std::array<uint64_t, 7> public_fields;
  uint64_t write_dispatch_id;
  std::array<uint64_t, 8> apertures_and_limits;
  uint64_t read_dispatch_id;
  std::array<uint32_t, 10> scratch;
  uint32_t scratch_wave64_lane_byte_size;
  uint32_t queue_properties;
  uint64_t reserved3;
  uint64_t queue_inactive_signal;
};

// What a queue's inactive signal says about scratch memory.
constexpr int64_t kScratchInsufficient = 1;
constexpr int64_t kScratchReturned = 512;

// Why a queue stopped. The number is the bit that tells the runtime so.
enum class QueueError : uint8_t {
  kDimensions = 1,
  kGroupSize = 2,
  kCode = 3,
  kFormat = 5,
  kInstruction = 30,
  kTrap = 31
};

// The bit of the same error, where it is reported as a driver exception.
constexpr unsigned exception_bit(QueueError error) {
  if (error == QueueError::kTrap) return 1;
  return error == QueueError::kInstruction ? 3 : static_cast<unsigned>(error) + 14;
}

struct KernelDescriptor {
  uint32_t group_segment_fixed_size;
  uint32_t private_segment_fixed_size;
  uint64_t kernarg_size;
  int64_t kernel_code_entry_byte_offset;
};

}  // namespace rocproxy::sim::aql
