// What each atomic instruction makes of the value in memory.
#pragma once

#include "compute/wave/instruction.h"

namespace rocproxy::sim::compute {

// These set the instruction's `combine` and its size, or return false. The first takes names such
// as "smin_x2", and the second names such as "min_i64".
bool choose_memory_atomic(std::string_view name, Instruction& made);
bool choose_lds_atomic(std::string_view name, Instruction& made);

}  // namespace rocproxy::sim::compute
