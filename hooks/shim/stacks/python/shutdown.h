// Keeps a thread's frames mapped while it reads them.
//
// Only the thread itself changes its frames, with one exception: when Python shuts down, it unmaps
// those of daemon threads, which may be in a HIP call. It does so through its arena allocator. We
// wrap that allocator's `free`, so that during shutdown it waits for the reads that have begun.
#pragma once

#include "stacks/python/interpreter.h"

namespace rocproxy::stacks::python {

// Call it before the first Reading, once the interpreter has started. One thread at a time.
void delay_shutdown_for_readers(const Interpreter& interpreter) noexcept;

// While it lives and is true, the frames stay mapped. It is false once shutdown has begun.
class Reading {
 public:
  explicit Reading(const Interpreter& interpreter) noexcept;
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;
  ~Reading();
  explicit operator bool() const { return is_allowed_; }

 private:
  bool is_allowed_;
};

// In a forked child.
void forget_readers() noexcept;

}  // namespace rocproxy::stacks::python
