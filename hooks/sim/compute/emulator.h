// The emulator, which runs a kernel's instructions. This header is all that the rest of the
// simulator sees of it, and it knows nothing of queues or the driver.
//
// It is a library of its own, loaded only with --sim-compute. One thread at a time calls it, and
// the GPU's memory must not be mapped or unmapped during a call.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace rocproxy::sim::compute {

// Where flat addresses mean a work-group's LDS and a work-item's scratch. Each is 4 GiB long.
constexpr uint64_t kLdsAperture = 1ULL << 48;
constexpr uint64_t kScratchAperture = 2ULL << 48;

// GPU addresses that are contiguous on the host too. Its size is 0 if nothing is mapped.
struct Region {
  uint64_t address = 0;
  uint64_t size = 0;
  std::byte* host = nullptr;
  bool writable = false;
  uint64_t owner = 0;  // any number but 0 and a launch's own makes it the memory of a peer
};

// What a kernel can reach. Several threads may call these at once.
class Environment {
 public:
  virtual ~Environment() = default;

  [[nodiscard]] virtual Region region_at(uint64_t address) const = 0;
  // It changes whenever a region is added or removed.
  [[nodiscard]] virtual uint64_t layout_version() const = 0;
  // The time, at 100 MHz.
  [[nodiscard]] virtual uint64_t clock() const = 0;
  // A wave asks for the host's attention. `tag` has the low bits of an event's number.
  virtual void interrupt(uint32_t tag) = 0;
};

using Extent = std::array<uint32_t, 3>;

struct Launch {
  uint64_t kernel_object = 0;  // the address of the kernel's descriptor
  uint64_t arguments = 0;
  Extent grid{};  // in work-items
  Extent workgroup{};
  uint32_t lds_bytes = 0;
  uint32_t scratch_bytes = 0;  // for each work-item
  uint32_t compute_units = 1;
  uint64_t owner = 0;  // of the regions that are this GPU's own
  // These are only handed to the kernel, if it asks for them.
  uint64_t packet_address = 0;
  uint64_t queue_address = 0;
  uint64_t dispatch_id = 0;
};

enum class InstructionClass : uint8_t {
  kScalar,
  kVector,
  kMatrix,
  kScalarMemory,
  kVectorMemory,  // global, flat and buffer instructions, and thus scratch too
  kLds,
  kBranch,
  kControl,  // waits, barriers, messages and the end of the program
  kCount
};

// The work of a dispatch. An instruction counts once for its wave. Retries while a wave waits for
// a value to change are left out.
struct Totals {
  uint64_t waves = 0;
  std::array<uint64_t, static_cast<size_t>(InstructionClass::kCount)> instructions{};
  // Of global memory, by active lanes. Arguments, LDS and scratch are left out.
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  // How often retries were left out. This can depend on timing.
  uint64_t waits = 0;
  uint64_t peer_waits = 0;  // those in which the retries touched a peer's memory
};

// The part of that work which went to the memory of one peer. A read or a write is one instruction
// of a wave, however many lanes are active. An atomic is that of one lane.
struct PeerAccesses {
  uint64_t owner = 0;
  uint64_t reads = 0;
  uint64_t writes = 0;
  uint64_t atomics = 0;
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  uint64_t atomic_bytes = 0;
};

struct Counters : Totals {
  std::vector<PeerAccesses> peers;  // by rising owner
};

// One work-item, at one instruction.
struct Place {
  uint64_t pc = 0;  // a GPU address
  Extent workgroup{};
  Extent work_item{};               // within its work-group
  std::vector<uint64_t> callers{};  // the addresses to which it will return, the innermost first
};

struct Fault {
  enum class Kind : uint8_t {
    kRead,         // of `address`, which is not mapped
    kWrite,        // to `address`, which is not mapped or is read-only
    kFetch,        // a jump to `address`, where there is no code
    kMisaligned,   // an atomic at `address`, which is not a multiple of its size
    kScratch,      // an access at the offset `address`, past the work-item's scratch memory
    kInstruction,  // one that is unknown or malformed
    kTrap,         // abort(), or a failed assert
    kLaunch        // the dispatch asks for more than a GPU or this host can give
  };

  Kind kind = Kind::kRead;
  Place place;
  uint64_t address = 0;
  std::string detail;  // the instruction's name and encoding, or for kLaunch the cause
};

// A wave that reads one address again and again, and finds the same value.
struct Poll {
  Place place;
  uint64_t address = 0;  // in the LDS aperture if it is LDS
  uint64_t value = 0;
  uint64_t waves = 1;  // how many poll this address at this instruction; `place` is the first
};

enum class State : uint8_t {
  kWorking,
  kPolling,      // every wave waits, but has not done so for long
  kWaiting,      // it has waited for so long that only the host or a peer can be the cause
  kCallingHost,  // as kWaiting, but for the runtime's answer to a printf or malloc
  kFinished,
  kFaulted
};

// One dispatch in progress.
class Execution {
 public:
  virtual ~Execution() = default;

  // Runs for a slice of about a millisecond. Where slices end has no effect on the result.
  virtual State advance() = 0;

  // The work so far.
  [[nodiscard]] virtual Counters counters() const = 0;
  // Valid in the state kFaulted.
  [[nodiscard]] virtual const Fault& fault() const = 0;
  // What the waves poll, in the order of the waves. If none polls, the one entry has address 0 and
  // says where the oldest wave is.
  [[nodiscard]] virtual std::vector<Poll> polls() const = 0;
  // Whether it has done anything since the last call, other than poll or go round a loop that
  // changes nothing. It takes too long to ask after every slice.
  [[nodiscard]] virtual bool has_worked() = 0;
};

class Emulator {
 public:
  virtual ~Emulator() = default;

  // The result must not outlive the emulator.
  [[nodiscard]] virtual std::unique_ptr<Execution> start(const Launch& launch) = 0;
  // Code has been loaded, perhaps where other code was.
  virtual void forget_code() = 0;
};

// The library's one export. It returns null for a target, such as "gfx942", that it cannot run.
using MakeEmulator = Emulator*(const char* target, Environment* environment);
constexpr const char* kMakeEmulator = "rocproxy_make_emulator";

}  // namespace rocproxy::sim::compute
