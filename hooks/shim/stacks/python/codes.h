// Numbers Python's code objects by their file, name and line table.
//
// A code object can be freed, and another can get its address and those of its strings. Comparing
// their content for every frame is too slow, and only later versions give each a serial number. So
// we wrap the code type's destructor, and count the deaths at each hash of an address.
#pragma once

#include <cstdint>

#include "base/atomic.h"
#include "base/hash.h"
#include "stacks/python/interpreter.h"

namespace rocproxy::stacks::python {

// Call it before the first use of Codes, once the interpreter has started. One thread at a time.
void count_deaths_of_code(const Interpreter& interpreter) noexcept;

// What one thread knows of code objects.
class Codes {
 public:
  static constexpr uint32_t kNotCode = UINT32_MAX;

  // The number of the PythonCode event for what one of the thread's frames runs. It is 0 if there
  // is no room for it.
  uint32_t number(const Interpreter& interpreter, uintptr_t code) noexcept {
    const Known& known = slot_of(code);
    const bool is_same = known.code == code && known.deaths == deaths_at(code).load(kRelaxed);
    return is_same ? known.number : learn(interpreter, code);
  }

  void clear() noexcept;

  // Relaxed is enough: Python's allocator orders a death before the next use of the address.
  static std::atomic<uint32_t>& deaths_at(uintptr_t code) noexcept {
    return deaths_[hash(code, kSlotBits)];
  }

 private:
  static constexpr int kSlotBits = 11;

  struct Known {
    uintptr_t code = 0;
    uint32_t number = 0;
    uint32_t deaths = 0;
  };

  Known& slot_of(uintptr_t code) noexcept {
    size_t slot = hash(code, kSlotBits);
    while (known_[slot].code != code && known_[slot].code != 0)
      slot = (slot + 1) % std::size(known_);
    return known_[slot];
  }
  [[gnu::cold]] uint32_t learn(const Interpreter& interpreter, uintptr_t code) noexcept;

  static inline constinit std::atomic<uint32_t> deaths_[size_t{1} << kSlotBits]{};
  size_t used_ = 0;
  Known known_[size_t{1} << kSlotBits];
};

// In a forked child.
void forget_codes() noexcept;

}  // namespace rocproxy::stacks::python
