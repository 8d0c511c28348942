// Writes the beginnings and ends of ranges to the spool, which the first of them may have to make.
#pragma once

#include <cstdint>

#include "rocproxy/spool.h"

namespace rocproxy::markers {

// The values of RangeRecord::unrecorded.
enum class LeftOut : uint8_t { kNothing, kAll, kSome };

// Commits a mark or the beginning of a range, and returns its id; 0 if it is not recorded.
uint64_t log_beginning(spool::RangeKind kind, const char* name, uint64_t parent, uint32_t depth,
                       LeftOut left_out = LeftOut::kNothing) noexcept;

// `step` is as in steps.h.
void log_end(uint64_t id, LeftOut left_out, uint64_t step = 0) noexcept;

// In a forked child.
void forget_log();

}  // namespace rocproxy::markers
