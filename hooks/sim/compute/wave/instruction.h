// An instruction that is ready to run. It is made once from the decoded fields, and then shared by
// all waves and threads.
#pragma once

#include <string_view>

#include "compute/decoder/decode.h"
#include "compute/emulator.h"
#include "compute/numbers/lanes.h"

namespace rocproxy::sim::compute {

struct Wave;
struct Instruction;

// Runs one instruction and returns the next, or null if the wave's turn is over.
using Handler = const Instruction* (*)(Wave&, const Instruction*);

// Places in a wave's scalar registers, beyond the reach of any instruction's destination.
namespace slot {
constexpr u16 kZero = 160;  // two words that stay zero
constexpr u16 kSink = 162;  // two words that nobody reads
constexpr u16 kScc = 164;
constexpr u16 kVccIsZero = 166;
constexpr u16 kExecIsZero = 168;
constexpr u16 kCount = 176;
}  // namespace slot

// What an operand holds, which decides its constants and modifiers.
enum class Type : u8 {
  kNone,
  kB16,
  kB32,
  kB64,
  kI64,
  kF16,      // handed to the operation as a float
  kF16Bits,  // handed over as it is
  kF16Pair,
  kB16Pair,
  kF32,
  kF64
};

constexpr size_t words_in(Type type) {
  if (type == Type::kNone) return 0;
  return type == Type::kB64 || type == Type::kI64 || type == Type::kF64 ? 2 : 1;
}
constexpr bool is_16_bits(Type type) {
  return type == Type::kB16 || type == Type::kF16 || type == Type::kF16Bits;
}
constexpr bool is_float(Type type) {
  return type == Type::kF16 || type == Type::kF32 || type == Type::kF64;
}

// Some of a word's bits. A shift of 32 means the next register.
struct Part {
  u8 shift : 6 = 0;
  bool negated : 1 = false;
};

struct Operand {
  // A scalar's value is this, ORed with its register. So constants need no branch.
  u64 constant = 0;
  u16 index = slot::kZero;  // a row, or a scalar register
  bool is_vector = false;
  Type type = Type::kNone;

  // The modifiers of a vector instruction's source.
  u8 width = 32;
  bool sign_extended : 1 = false;
  bool absolute : 1 = false;
  Part part;
  Part high_part;  // for the upper half of a packed instruction
};

// How a vector instruction's result goes into its register.
struct Placement {
  enum class Rest : u8 { kZero, kSign, kKept };

  Type type = Type::kNone;
  u8 shift = 0;
  u8 width = 32;
  Rest rest = Rest::kZero;
  bool clamp = false;
  u8 omod = 0;
};

// The size of what each lane loads or stores, and where it lies in the register.
struct Transfer {
  enum class Half : u8 { kWhole, kLow, kHigh };

  u8 bytes = 0;
  bool is_signed = false;
  Half half = Half::kWhole;
};

// Computes all 64 lanes. It takes a mask of carries, and returns the mask that it makes, if any.
using LaneFunction = Mask (*)(u32* result, const u32* a, const u32* b, const u32* c, Mask carries);
// The new value of an atomic's memory.
using Combine = u64 (*)(u64 old, u64 data, u64 more);

// Counted nowhere: the emulator put the instruction in for itself.
constexpr auto kUncounted = InstructionClass::kCount;

struct Instruction {
  Handler run = nullptr;
  InstructionClass kind = InstructionClass::kControl;
  u8 bytes = 4;
  u16 destination = slot::kSink;  // a row, or a scalar register
  u16 mask_destination = slot::kSink;
  bool coherent = false;
  u8 variant = 0;  // its meaning is the handler's own
  union {
    LaneFunction lanes = nullptr;
    Combine combine;
    const void* shape;  // the handler's own table
    // Of a jump. It is found when the jump is first taken, and is accessed atomically.
    mutable const Instruction* target;
  };
  i32 immediate = 0;
  Transfer transfer;
  std::array<Operand, 3> sources;
  Operand carries;
  Placement placement;
  u64 pc = 0;
};

inline const Instruction* do_nothing(Wave& /*wave*/, const Instruction* at) { return at + 1; }

inline Instruction uncounted(u64 pc, Handler run) {
  Instruction made;
  made.run = run;
  made.kind = kUncounted;
  made.pc = pc;
  return made;
}

// Thrown while an instruction is prepared, if its fields make no sense.
struct Malformed {};

// Throws Malformed.
Operand operand(const Decoded& decoded, size_t source, Type type);
Operand register_operand(u16 number, Type type);
constexpr Operand constant_operand(u64 value) {
  Operand made;
  made.constant = value;
  return made;
}
constexpr u16 row_of(u16 number) { return number - code::kFirstVector; }

template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

// Null if the table lacks the name.
template <class Table>
auto* find_named(const Table& table, std::string_view name) {
  for (const auto& entry : table) {
    if (entry.name == name) return &entry.value;
  }
  return static_cast<decltype(&std::begin(table)->value)>(nullptr);
}

// These remove an end of `text`, if it is there.
constexpr bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}
constexpr bool take_suffix(std::string_view& text, std::string_view suffix) {
  const bool found = text.ends_with(suffix);
  if (found) text.remove_suffix(suffix.size());
  return found;
}

}  // namespace rocproxy::sim::compute
