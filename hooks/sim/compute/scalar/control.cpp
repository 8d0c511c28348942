#include <algorithm>
#include <atomic>

#include "compute/scalar/scalar.h"
#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {
namespace {

// A wave that sleeps is probably waiting, so its next few loads are watched.
constexpr u8 kSuspicionAfterSleep = 8;

const Instruction* target_of(Wave& wave, const Instruction* at, u64 pc) {
  const std::atomic_ref remembered(at->target);
  // Acquire and release: another thread may have prepared the target.
  const Instruction* target = remembered.load(std::memory_order_acquire);
  if (target == nullptr || target->pc != pc) {
    target = wave.grid->code->at(pc);
    remembered.store(target, std::memory_order_release);
  }
  return target;
}

// Every loop has a backward jump, so that is where a turn can run out.
const Instruction* jump(Wave& wave, const Instruction* at, u64 pc) {
  const Instruction* target = target_of(wave, at, pc);
  return pc <= at->pc && --wave.jumps_left == 0 ? wave.pause(target) : target;
}

const Instruction* branch(Wave& wave, const Instruction* at) {
  return jump(wave, at, at->pc + 4 + i64{at->immediate} * 4);
}

template <u16 kRegister, bool kIfZero>
const Instruction* branch_if(Wave& wave, const Instruction* at) {
  const bool is_zero =
      (kRegister == slot::kScc ? wave.scalars[kRegister] : wave.pair(kRegister)) == 0;
  return is_zero == kIfZero ? branch(wave, at) : at + 1;
}

const Instruction* get_pc(Wave& wave, const Instruction* at) {
  wave.set_pair(at->destination, at->pc + at->bytes);
  return at + 1;
}

const Instruction* set_pc(Wave& wave, const Instruction* at) {
  const u64 pc = wave.read64(at->sources[0]) & ~u64{3};
  if (!wave.returns.empty() && wave.returns.back() == pc) wave.returns.pop_back();
  return jump(wave, at, pc);
}

void enter_function(Wave& wave, const Instruction* at) {
  constexpr size_t kDeepest = 1024;  // Code can also call and never return.
  if (wave.returns.size() == kDeepest) wave.returns.clear();
  wave.returns.push_back(at->pc + at->bytes);
  get_pc(wave, at);
}

const Instruction* swap_pc(Wave& wave, const Instruction* at) {
  const u64 pc = wave.read64(at->sources[0]) & ~u64{3};
  enter_function(wave, at);
  return jump(wave, at, pc);
}

const Instruction* call(Wave& wave, const Instruction* at) {
  enter_function(wave, at);
  return branch(wave, at);
}

const Instruction* end_program(Wave& wave, const Instruction* at) {
  wave.status = Wave::Status::kEnded;
  return wave.pause(at);
}

const Instruction* barrier(Wave& wave, const Instruction* at) {
  wave.status = Wave::Status::kAtBarrier;
  return wave.pause(at + 1);
}

const Instruction* sleep_wave(Wave& wave, const Instruction* at) {
  wave.suspicion = kSuspicionAfterSleep;
  return wave.yield(at + 1);
}

const Instruction* send_message(Wave& wave, const Instruction* at) {
  constexpr u32 kInterrupt = 1;
  if (field(at->immediate, 0, 4) != kInterrupt) throw Stop{Fault::Kind::kInstruction};
  wave.core->require_order();
  wave.core->environment().interrupt(field(wave.scalars[code::kM0], 0, 24));
  wave.has_interrupted = true;
  return at + 1;
}

const Instruction* trap(Wave& /*wave*/, const Instruction* at) {
  constexpr u32 kDebugTrap = 3;  // which does nothing without a debugger
  if (field(at->immediate, 0, 8) != kDebugTrap) throw Stop{Fault::Kind::kTrap};
  return at + 1;
}

// s_getreg and s_setreg name some bits of a hardware register.
struct HardwareField {
  static constexpr u32 kMode = 1;
  static constexpr u32 kHardwareId = 4;
  static constexpr u32 kApertures = 15;

  explicit HardwareField(u32 immediate)
      : number(field(immediate, 0, 6)),
        offset(field(immediate, 6, 5)),
        mask(~0U >> (31 - field(immediate, 11, 5))) {}

  u32 number;
  u32 offset;
  u32 mask;
};

// The others tell of traps and of pending accesses, of which there are none.
u32 hardware_register(const Wave& wave, u32 number) {
  switch (number) {
    case HardwareField::kMode:
      return wave.mode.bits;
    case HardwareField::kHardwareId:
      return wave.hardware_id;
    case HardwareField::kApertures:
      return kLdsAperture >> 32 | kScratchAperture >> 48;
    default:
      return 0;
  }
}

const Instruction* get_register(Wave& wave, const Instruction* at) {
  const HardwareField bits(at->immediate);
  wave.scalars[at->destination] = hardware_register(wave, bits.number) >> bits.offset & bits.mask;
  return at + 1;
}

const Instruction* set_register(Wave& wave, const Instruction* at) {
  const HardwareField bits(at->immediate);
  if (bits.number == HardwareField::kMode) {
    wave.mode.bits &= ~(bits.mask << bits.offset);
    wave.mode.bits |= (wave.read32(at->sources[0]) & bits.mask) << bits.offset;
  }
  return at + 1;
}

// M0 has the index of register indexing in its low byte, and the operands in its bits 12 to 15.
const Instruction* set_index(Wave& wave, const Instruction* at) {
  u32& m0 = wave.scalars[code::kM0];
  m0 = (m0 & ~0xffU) | field(wave.read32(at->sources[0]), 0, 8);
  return at + 1;
}

const Instruction* set_indexed_operands(Wave& wave, const Instruction* at) {
  u32& m0 = wave.scalars[code::kM0];
  m0 = (m0 & ~0xf000U) | field(at->immediate, 0, 4) << 12;
  return at + 1;
}

const Instruction* start_indexing(Wave& wave, const Instruction* at) {
  set_index(wave, at);
  set_indexed_operands(wave, at);
  wave.indexes_registers = true;
  return wave.pause(at + 1);
}

const Instruction* stop_indexing(Wave& wave, const Instruction* at) {
  wave.indexes_registers = false;
  return at + 1;
}

struct ControlOperation {
  Handler run;
  InstructionClass kind = InstructionClass::kControl;
  Type source = Type::kNone;
};

constexpr auto kBranch = InstructionClass::kBranch;

constexpr Named<ControlOperation> kControlOperations[]{
    // Memory is coherent, and every access has finished before the next instruction starts.
    {"waitcnt", {do_nothing}},
    {"nop", {do_nothing}},
    {"branch", {branch, kBranch}},
    {"cbranch_scc0", {branch_if<slot::kScc, true>, kBranch}},
    {"cbranch_scc1", {branch_if<slot::kScc, false>, kBranch}},
    {"cbranch_vccz", {branch_if<code::kVcc, true>, kBranch}},
    {"cbranch_vccnz", {branch_if<code::kVcc, false>, kBranch}},
    {"cbranch_execz", {branch_if<code::kExec, true>, kBranch}},
    {"cbranch_execnz", {branch_if<code::kExec, false>, kBranch}},
    // These are taken only under a debugger.
    {"cbranch_cdbgsys", {do_nothing, kBranch}},
    {"cbranch_cdbguser", {do_nothing, kBranch}},
    {"cbranch_cdbgsys_or_user", {do_nothing, kBranch}},
    {"cbranch_cdbgsys_and_user", {do_nothing, kBranch}},
    {"setpc_b64", {set_pc, kBranch, Type::kB64}},
    {"swappc_b64", {swap_pc, kBranch, Type::kB64}},
    {"call_b64", {call, kBranch}},
    {"getpc_b64", {get_pc, InstructionClass::kScalar}},
    {"endpgm", {end_program}},
    {"endpgm_saved", {end_program}},
    {"barrier", {barrier}},
    {"sleep", {sleep_wave}},
    {"wakeup", {do_nothing}},
    {"setprio", {do_nothing}},
    {"icache_inv", {do_nothing}},
    {"incperflevel", {do_nothing}},
    {"decperflevel", {do_nothing}},
    {"ttracedata", {do_nothing}},
    {"sendmsg", {send_message}},
    {"trap", {trap}},
    {"getreg_b32", {get_register, InstructionClass::kScalar}},
    {"setreg_b32", {set_register, InstructionClass::kScalar}},
    {"setreg_imm32_b32", {set_register, InstructionClass::kScalar, Type::kB32}},
    {"set_gpr_idx_on", {start_indexing, InstructionClass::kScalar, Type::kB32}},
    {"set_gpr_idx_idx", {set_index, InstructionClass::kScalar, Type::kB32}},
    {"set_gpr_idx_mode", {set_indexed_operands, InstructionClass::kScalar}},
    {"set_gpr_idx_off", {stop_indexing, InstructionClass::kScalar}},
};

}  // namespace

bool prepare_control(const Decoded& decoded, Instruction& made) {
  const ControlOperation* operation = find_named(kControlOperations, decoded.name.substr(2));
  if (operation == nullptr) return false;
  made.run = operation->run;
  made.kind = operation->kind;
  made.target = nullptr;
  made.immediate = decoded.immediate;
  if (decoded.destination != code::kNone) made.destination = decoded.destination;
  made.sources[0] = decoded.name == "s_setreg_b32"
                        ? register_operand(decoded.destination, Type::kB32)
                        : operand(decoded, 0, operation->source);
  return true;
}

bool ends_flow(const Decoded& decoded) {
  constexpr std::array kNames{"s_endpgm", "s_branch", "s_setpc_b64", "s_swappc_b64"};
  return std::find(kNames.begin(), kNames.end(), decoded.name) != kNames.end();
}

Instruction continuation(u64 pc) {
  Instruction made =
      uncounted(pc, [](Wave& wave, const Instruction* at) { return target_of(wave, at, at->pc); });
  made.target = nullptr;
  return made;
}

Instruction flag_update(u64 pc) {
  return uncounted(pc, [](Wave& wave, const Instruction* at) {
    wave.scalars[slot::kVccIsZero] = wave.pair(code::kVcc) == 0;
    wave.scalars[slot::kExecIsZero] = wave.exec() == 0;
    return at + 1;
  });
}

}  // namespace rocproxy::sim::compute
