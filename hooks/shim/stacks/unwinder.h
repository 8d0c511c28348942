// Walks one thread's stack. Each return address is looked up once, and then costs one probe of a
// table. The table keeps only the rule for finding the caller, so every stack is really walked.
#pragma once

#include <cstdint>
#include <span>

#include "stacks/frame_rule.h"
#include "stacks/x86_64.h"

namespace rocproxy::stacks {

class Unwinder {
 public:
  // On the thread that will use it.
  Unwinder() noexcept;

  struct Frame {
    uint32_t address;  // the number of its ReturnAddress event
    uintptr_t top;     // where its part of the stack ends; 0 if that is unknown
  };

  struct Walk {
    size_t frames = 0;
    bool has_met_entry = false;
  };

  // Stores the frames outside the shim, innermost first. It stops at a frame whose caller is
  // unknown or unreadable, and after a frame of the shim that reaches up to `entry`, unless that is
  // 0.
  Walk walk(Registers registers, uint64_t unloads, uintptr_t entry,
            std::span<Frame> frames) noexcept;

  // The end of the thread's stack, or 0 if `sp` is on another stack, such as a coroutine's.
  [[nodiscard]] uintptr_t stack_end(uintptr_t sp) const noexcept {
    return stack_start_ <= sp && sp < stack_end_ ? stack_end_ : 0;
  }

 private:
  static constexpr int kSlotBits = 12;

  struct Known {
    uintptr_t pc = 0;
    uint32_t address = 0;
    FrameRule rule;
    Known* caller = nullptr;  // in the last walk; a guess that spares waiting for the hash
  };

  Known* find(uintptr_t pc, Known* callee) noexcept;
  [[gnu::cold]] Known* learn(uintptr_t pc) noexcept;
  Known& slot_of(uintptr_t pc) noexcept;
  void clear() noexcept;

  bool step(const FrameRule& rule, Registers& registers) noexcept;
  bool read(uintptr_t address, uintptr_t& value) noexcept;

  uintptr_t stack_start_ = 0;
  uintptr_t stack_end_ = 0;
  uintptr_t readable_start_ = 0;  // for this walk
  uintptr_t readable_end_ = 0;
  uint64_t unloads_ = 0;
  size_t used_ = 0;
  Known known_[size_t{1} << kSlotBits];
};

}  // namespace rocproxy::stacks
