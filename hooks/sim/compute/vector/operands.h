// The handlers that run a vector operation: they fetch its sources, apply their modifiers, and
// put the result into the active lanes.
#pragma once

#include "compute/wave/instruction.h"

namespace rocproxy::sim::compute {

// The bits of Instruction::variant.
constexpr u8 kWritesExec = 1;
constexpr u8 kHasDpp = 2;  // `immediate` then has its setting
constexpr u8 kPermutesSecond = 4;
constexpr u8 kMovesPair = 8;  // v_pk_mov_b32, whose upper half comes from its second source

// The quickest handler that can run this instruction.
Handler vector_handler(const Instruction& made);

// Runs the operation twice, for the low and the high halves.
const Instruction* run_packed(Wave& wave, const Instruction* at);

}  // namespace rocproxy::sim::compute
