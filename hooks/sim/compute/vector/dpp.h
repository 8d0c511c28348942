// DPP, with which a vector instruction takes its first source from other lanes.
#pragma once

#include "compute/wave/instruction.h"

namespace rocproxy::sim::compute {

// The instruction's DPP fields in one number. Throws Malformed.
i32 dpp_setting(const Decoded& decoded);

// Moves `words` rows between lanes, and returns the lanes that the instruction may write.
Mask permute_for_dpp(i32 setting, Mask exec, const u32* from, size_t words, u32* to);

}  // namespace rocproxy::sim::compute
