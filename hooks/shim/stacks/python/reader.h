// Reads the calling thread's Python frames, with or without the GIL.
//
// The thread is in native code, so its frames stand still, and each keeps its code object alive.
// No Python code runs, and no reference count changes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "stacks/objects.h"
#include "stacks/python/codes.h"
#include "stacks/python/interpreter.h"

namespace rocproxy::stacks::python {

struct Frame {
  uint32_t code;         // the number of a PythonCode event; 0 if there was no room for it
  uint32_t instruction;  // counted in words of two bytes
  uintptr_t place;       // an address in the native frame that runs it
};

// The part of the native stack that is in use.
struct LiveStack {
  uintptr_t start;
  uintptr_t end;

  [[nodiscard]] bool contains(uintptr_t address) const { return start <= address && address < end; }
};

inline constexpr LiveStack kUnknownStack{0, UINTPTR_MAX};  // such as a coroutine's

class Reader {
 public:
  // Stores the frames, innermost first, and returns how many.
  size_t read(LoaderCounts loader, LiveStack stack, std::span<Frame> frames) noexcept;

 private:
  size_t walk(const Interpreter& python, uintptr_t frame, uintptr_t c_frame, LiveStack stack,
              std::span<Frame> frames) noexcept;

  LoaderCounts searched_at_;
  std::optional<Interpreter> interpreter_;
  bool is_prepared_ = false;
  Codes codes_;
};

// In a forked child.
void forget() noexcept;

}  // namespace rocproxy::stacks::python
