// The vector unit's instructions. Each function prepares an instruction, if it is one of its own.
#pragma once

#include "compute/wave/instruction.h"

namespace rocproxy::sim::compute {

// Those in which each lane computes for itself.
bool prepare_lanewise(const Decoded& decoded, Instruction& made);
bool prepare_cross_lane(const Decoded& decoded, Instruction& made);
bool prepare_matrix(const Decoded& decoded, Instruction& made);

}  // namespace rocproxy::sim::compute
