// The scalar unit's instructions. Each function prepares an instruction, if it is one of its own.
#pragma once

#include "compute/wave/instruction.h"

namespace rocproxy::sim::compute {

bool prepare_scalar_arithmetic(const Decoded& decoded, Instruction& made);
// Branches, calls, barriers, messages and the hardware's registers.
bool prepare_control(const Decoded& decoded, Instruction& made);

// Whether the next instruction in memory cannot follow this one.
bool ends_flow(const Decoded& decoded);

// These two are not the program's. The first goes on at `pc`; the second must precede an
// instruction that reads VCCZ or EXECZ.
Instruction continuation(u64 pc);
Instruction flag_update(u64 pc);

}  // namespace rocproxy::sim::compute
