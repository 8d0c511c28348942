// The state of one wave, and of the things around it that its instructions act on.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "compute/emulator.h"
#include "compute/numbers/cpu.h"
#include "compute/wave/instruction.h"
#include "compute/wave/store_buffer.h"
#include "compute/wave/watch.h"

namespace rocproxy::sim::compute {

// Thrown by an instruction that faults.
struct Stop {
  Fault::Kind kind;
  u64 address = 0;
  size_t lane = kLanes;  // the first active one, unless it is given
};

// Thrown by an instruction that talks to other work-groups or the host, while stores are held back.
struct NeedsOrder {};

// A kernel's instructions, by their addresses.
class Code {
 public:
  virtual ~Code() = default;
  virtual const Instruction* at(u64 pc) = 0;
};

// One host thread's view of the GPU's memory.
class Core {
 public:
  explicit Core(Environment& environment) : environment_(environment) {}

  [[nodiscard]] Environment& environment() const { return environment_; }

  // Call this whenever memory may have been mapped or unmapped.
  void refresh() {
    const u64 version = environment_.layout_version();
    if (version != version_) recent_ = {};
    version_ = version;
  }

  const Region& region_at(u64 address) {
    Region& region = recent_[(address >> 18) % recent_.size()];
    if (address - region.address >= region.size) region = environment_.region_at(address);
    return region;
  }

  void require_order() const {
    if (held_stores != nullptr) throw NeedsOrder{};
  }

  StoreBuffer* held_stores = nullptr;  // null if stores go straight to memory

 private:
  Environment& environment_;
  u64 version_ = 0;
  std::array<Region, 127> recent_{};
};

// What all waves of a dispatch share.
struct Grid {
  // Loads from the arguments and the packet are not counted as bytes read.
  [[nodiscard]] bool is_argument(u64 address) const {
    constexpr u64 kPacketBytes = 64;
    return address - arguments < argument_bytes || address - packet < kPacketBytes;
  }

  [[nodiscard]] bool is_peers(const Region& region) const {
    return region.owner != owner && region.owner != 0;
  }

  Code* code = nullptr;
  u32 scratch_bytes = 0;  // for each work-item; a multiple of 4
  u64 arguments = 0;
  u64 argument_bytes = 0;
  u64 packet = 0;
  u64 owner = 0;
  // The barrier across work-groups.
  u64 arrivals = 0;
  u64 generation = 0;
};

// Buffer instructions reach scratch memory through a descriptor with this base, which no host has.
constexpr u64 kScratchBase = u64{1} << 47;

// The MODE register.
struct FloatMode {
  u32 bits = 0;

  [[nodiscard]] bool is_usual() const { return field(bits, 0, 8) == 0xf0; }
  [[nodiscard]] u32 rounding(Type type) const { return field(bits, type == Type::kF32 ? 0 : 2, 2); }
  [[nodiscard]] bool flushes_inputs(Type type) const {
    return !flag(bits, type == Type::kF32 ? 4 : 6);
  }
  [[nodiscard]] bool flushes_results(Type type) const {
    return !flag(bits, type == Type::kF32 ? 5 : 7);
  }
  [[nodiscard]] bool clamps_nan() const { return flag(bits, 8); }
  [[nodiscard]] bool is_ieee() const { return flag(bits, 9); }
};

struct Wave {
  enum class Status : u8 { kReady, kAtBarrier, kAtGridBarrier, kEnded };

  // What happened in the present turn.
  struct Turn {
    bool yielded = false;
    bool polled = false;
    bool retried = false;
    bool saw_change = false;
  };

  // All vector and accumulation registers, and room for the widest operand that starts at the last.
  // So no register number needs a check. Rows that a kernel does not use are never touched.
  static constexpr size_t kRows = 512 + 32;
  static constexpr size_t kFirstAccumulatorRow = row_of(code::kFirstAccumulator);

  [[nodiscard]] u32 read32(const Operand& from) const {
    return scalars[from.index] | static_cast<u32>(from.constant);
  }
  [[nodiscard]] u64 read64(const Operand& from) const { return pair(from.index) | from.constant; }
  [[nodiscard]] u64 pair(size_t index) const { return join(scalars[index], scalars[index + 1]); }
  void set_pair(size_t index, u64 value) { std::memcpy(&scalars[index], &value, sizeof value); }
  [[nodiscard]] Mask exec() const { return pair(code::kExec); }

  [[nodiscard]] u32* row(size_t index) { return registers.row(index); }
  [[nodiscard]] const u32* row(size_t index) const { return registers.row(index); }

  // An operand's rows. A scalar is spread over `room`, which has two.
  [[nodiscard]] const u32* rows_of(const Operand& from, u32* room) const {
    if (from.is_vector) return row(from.index);
    broadcast(room, read32(from));
    if (words_in(from.type) == 2) broadcast(room + kLanes, read64(from) >> 32);
    return room;
  }

  void write_rows(size_t first, const u32* from, size_t count, Mask lanes) {
    for (size_t k = 0; k < count; ++k) copy_lanes(row(first + k), from + k * kLanes, lanes);
  }

  // Ends the turn, which will go on with `resume`.
  const Instruction* pause(const Instruction* resume) {
    next = resume;
    return nullptr;
  }
  // As `pause`, for a wave that has nothing to do until others have run.
  const Instruction* yield(const Instruction* resume) {
    turn.yielded = true;
    return pause(resume);
  }

  std::array<u32, slot::kCount> scalars{};
  Tally tally;
  const Instruction* next = nullptr;
  u32 jumps_left = 0;  // backward, in this turn
  FloatMode mode;
  Status status = Status::kEnded;
  Turn turn;
  bool indexes_registers = false;
  // Coherent loads are always watched. Plain ones are too, for this many more that are no retry.
  u8 suspicion = 0;

  Core* core = nullptr;
  Grid* grid = nullptr;
  std::span<std::byte> lds;
  u32* scratch = nullptr;           // in rows: one for each word of a work-item's memory
  size_t cleared_scratch_rows = 0;  // the others are cleared when they are first reached
  u32 hardware_id = 0;
  u64 awaited_generation = 0;

  // The last retry, until the wave sees a change.
  struct Retry {
    u64 pc = 0;  // 0 if there is none
    u64 address = 0;
    u64 value = 0;
    size_t lane = 0;
    bool is_coherent = false;
    unsigned others = 0;  // retries of other reads since this one's last
  } retry;
  // After an interrupt, the first address that the wave polls is where the host answers.
  bool has_interrupted = false;
  u64 answer_address = 0;
  Watch watch;
  std::vector<u64> returns;  // of the calls that it is in, which only a report needs

  Rows<kRows> registers;
};

}  // namespace rocproxy::sim::compute
