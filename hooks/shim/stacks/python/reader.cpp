#include "stacks/python/reader.h"

#include "base/guest.h"

namespace rocproxy::stacks::python {
namespace {

constexpr uintptr_t kOutermost = UINTPTR_MAX;

constinit Mutex preparation;

// Before 3.12, Python remembers only a thread's first state, although the thread has one for each
// interpreter that it enters. The state that is running has its C frame deepest in our stack.
[[gnu::cold]] uintptr_t innermost_state(const Interpreter& python, LiveStack stack) {
  constexpr uint32_t kNextInterpreter = 0;
  constexpr uint32_t kNextThread = 8;
  const PreserveErrno preserve_errno;
  uintptr_t found = 0;
  int steps_left = 4096;  // the lists may change while we follow them
  for (uintptr_t interpreter = python.newest_interpreter(); interpreter != 0 && --steps_left > 0;
       interpreter = load_through_kernel(interpreter + kNextInterpreter)) {
    for (uintptr_t state = load_through_kernel(interpreter + python.layout.interpreter_threads);
         state != 0 && --steps_left > 0; state = load_through_kernel(state + kNextThread)) {
      const uintptr_t c_frame = load_through_kernel(state + python.layout.thread_c_frame);
      if (!stack.contains(c_frame)) continue;
      stack.end = c_frame;
      found = state;
    }
  }
  return found;
}

uintptr_t thread_state(const Interpreter& python, LiveStack stack) {
  if (python.layout.minor < 12 && python.newest_interpreter() != python.main_interpreter() &&
      stack.start != kUnknownStack.start) [[unlikely]] {
    if (const uintptr_t state = innermost_state(python, stack)) return state;
  }
  return python.this_thread_state();
}

// The start of the bytecode that a frame is running.
[[gnu::always_inline]] inline uintptr_t bytecode_of(const Layout& layout, uintptr_t frame,
                                                    uintptr_t code) {
  const uint32_t copy =
      layout.code_bytecode_copies != 0 ? load<uint32_t>(frame + layout.frame_bytecode_copy) : 0;
  if (copy == 0) return code + layout.code_bytecode;
  // Another thread may replace the array of copies with a larger one. The old one then goes back to
  // Python's allocator, where it stays readable but may be overwritten.
  const auto array = shared(*reinterpret_cast<uintptr_t*>(code + layout.code_bytecode_copies));
  while (true) {
    const uintptr_t copies = array.load(kAcquire);  // pairs with Python's store of a new array
    auto* entries = reinterpret_cast<uintptr_t*>(copies) + 1;      // after the array's size
    const uintptr_t start = shared(entries[copy]).load(kAcquire);  // before the second load
    if (array.load(kRelaxed) == copies) return start;
  }
}

[[gnu::always_inline]] inline uint32_t instruction_of(const Layout& layout, uintptr_t frame,
                                                      uintptr_t code) {
  const uintptr_t field = frame + layout.frame_instruction;
  const intptr_t index =
      layout.minor == 10
          ? load<int32_t>(field)
          : static_cast<intptr_t>(load(field) - bytecode_of(layout, frame, code)) / 2;
  return static_cast<uint32_t>(std::max<intptr_t>(index, 0));  // -1 before the first instruction
}

}  // namespace

size_t Reader::read(LoaderCounts loader, LiveStack stack, std::span<Frame> frames) noexcept {
  if (loader.unloads != searched_at_.unloads ||
      (!interpreter_ && loader.loads != searched_at_.loads)) [[unlikely]] {
    searched_at_ = loader;
    interpreter_ = find_interpreter();
    is_prepared_ = false;
  }
  if (!interpreter_) return 0;
  const Interpreter& python = *interpreter_;
  const uintptr_t state = thread_state(python, stack);
  if (state == 0 || python.is_finalizing() != 0) return 0;
  if (!is_prepared_) [[unlikely]] {
    const Lock lock(preparation);
    if (!lock) return 0;
    count_deaths_of_code(python);
    codes_.clear();
    is_prepared_ = true;
  }

  const Layout& layout = python.layout;
  uintptr_t c_frame = 0;
  if (layout.thread_c_frame != 0) {
    c_frame = load(state + layout.thread_c_frame);
    if (!stack.contains(c_frame)) return 0;  // this thread is not running the state's code
  }
  const bool is_in_c_frame = layout.minor == 11 || layout.minor == 12;
  const uintptr_t frame = load((is_in_c_frame ? c_frame : state) + layout.current_frame);
  // At shutdown Python frees the states of daemon threads, so ours may just have gone. It never
  // frees their frames.
  if (python.is_finalizing() != 0) return 0;
  return walk(python, frame, c_frame, stack, frames);
}

// One call of the evaluator runs one or more frames, and leaves a mark on the native stack: its C
// frame until 3.11, and later a frame without code that comes after them.
size_t Reader::walk(const Interpreter& python, uintptr_t frame, uintptr_t c_frame, LiveStack stack,
                    std::span<Frame> frames) noexcept {
  constexpr uint8_t kOwnedByEvaluator = 3;
  constexpr uintptr_t kReferenceTag = 3;
  const Layout layout = python.layout;  // a copy, which no store can change
  size_t count = 0;
  size_t placed = 0;
  const auto place_at = [&](uintptr_t mark) {
    for (; placed < count; ++placed) frames[placed].place = mark;
  };
  for (; frame != 0 && count < frames.size(); frame = load(frame + layout.frame_previous)) {
    if (layout.minor >= 12 && load<uint8_t>(frame + layout.frame_owner) >= kOwnedByEvaluator) {
      place_at(frame);
      continue;
    }
    const uintptr_t code = load(frame + layout.frame_code) & ~kReferenceTag;
    const uint32_t number = code != 0 ? codes_.number(python, code) : Codes::kNotCode;
    if (number == Codes::kNotCode) continue;
    frames[count++] = {number, instruction_of(layout, frame, code), kOutermost};
    if (layout.minor == 10 || (layout.minor == 11 && load<bool>(frame + layout.frame_is_entry))) {
      place_at(c_frame);
      if (c_frame == kOutermost) continue;
      const uintptr_t previous = load(c_frame + layout.c_frame_previous);
      c_frame = previous > c_frame && stack.contains(previous) ? previous : kOutermost;
    }
  }
  return count;
}

void forget() noexcept {
  preparation = {};
  forget_interpreters();
  forget_codes();
}

}  // namespace rocproxy::stacks::python
