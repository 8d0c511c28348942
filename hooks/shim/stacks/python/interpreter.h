// Finds CPython in the process, by the symbols that it exports for extension modules.
#pragma once

#include <cstdint>
#include <optional>

#include "stacks/python/layout.h"

namespace rocproxy::stacks::python {

// None of these functions needs the GIL.
struct Interpreter {
  Layout layout;
  uintptr_t code_type;
  uintptr_t (*this_thread_state)();
  int (*is_finalizing)();
  uintptr_t (*newest_interpreter)();
  uintptr_t (*main_interpreter)();
};

// None if there is no CPython, or if its layout is unknown. The spool is told of either kind, once.
std::optional<Interpreter> find_interpreter() noexcept;

// In a forked child.
void forget_interpreters() noexcept;

}  // namespace rocproxy::stacks::python
