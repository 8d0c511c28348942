// Numbers Python's code objects by their file, name and line table.
//
// A code object can be freed, and another can get its address and those of its strings. So an
// address is only a hint, and the content is compared each time.
#pragma once

#include <cstdint>

#include "stacks/catalog.h"
#include "stacks/python/layout.h"

namespace rocproxy::stacks::python {

// One thread's hints.
class Codes {
 public:
  // The number of the PythonCode event for a code object that the thread is running. It is 0 if
  // there is no room for it.
  uint32_t number(const Layout& layout, uintptr_t code) noexcept;

 private:
  static constexpr int kSlotBits = 11;

  struct Hint {
    uintptr_t code = 0;
    const Catalog::Node* content = nullptr;
  };

  Hint& slot_of(uintptr_t code) noexcept;
  [[gnu::cold]] uint32_t learn(const Layout& layout, uintptr_t code) noexcept;

  size_t used_ = 0;
  Hint hints_[size_t{1} << kSlotBits];
};

// In a forked child.
void forget_codes() noexcept;

}  // namespace rocproxy::stacks::python
