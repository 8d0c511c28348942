// The memory instructions. Each function prepares an instruction, if it is one of its own.
#pragma once

#include "compute/wave/instruction.h"

namespace rocproxy::sim::compute {

bool prepare_scalar_memory(const Decoded& decoded, Instruction& made);
// The flat, global and scratch instructions.
bool prepare_flat(const Decoded& decoded, Instruction& made);
bool prepare_buffer(const Decoded& decoded, Instruction& made);
bool prepare_lds(const Decoded& decoded, Instruction& made);
// The LDS instructions that only exchange values between lanes, or between work-groups.
bool prepare_exchange(const Decoded& decoded, Instruction& made);

}  // namespace rocproxy::sim::compute
