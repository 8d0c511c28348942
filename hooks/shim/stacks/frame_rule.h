// Reads from .eh_frame how to step from a frame to its caller's. libgcc does this anew for every
// frame of every stack, and trusts the answer; we keep the answer, and check each read.
#pragma once

#include <cstdint>
#include <span>

namespace rocproxy::stacks {

// A frame's *top* (DWARF's CFA) is its caller's stack pointer. The return address lies below it.
struct FrameRule {
  enum class Top : uint8_t { kUnknown, kFromSp, kFromFp, kStoredAtFp };
  enum class CallerFp : uint8_t { kUnchanged, kStoredAtTop, kStoredAtFp, kUnknown };

  int32_t top_offset = 0;
  int32_t fp_offset = 0;
  Top top = Top::kUnknown;
  CallerFp caller_fp = CallerFp::kUnchanged;
};

// The rule of the frame that `pc` returns to. Its top is unknown for a thread's first frame, a
// signal's frame, and code without unwind tables.
FrameRule frame_rule(uintptr_t pc) noexcept;

// The code of the function that `pc` returns to; empty if its rule is unknown for want of tables.
std::span<const uint8_t> function_at(uintptr_t pc) noexcept;

}  // namespace rocproxy::stacks
