// Where CPython keeps what a call stack needs. The shim is built without Python's headers.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

namespace rocproxy::stacks::python {

template <typename T = uintptr_t>
T load(uintptr_t address) noexcept {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

// Offsets in bytes. One that a version lacks is 0.
struct Layout {
  uint32_t minor = 0;  // the 12 of 3.12

  // Until 3.12, each call of the evaluator keeps a "C frame" on the native stack.
  uint32_t thread_c_frame = 0;
  uint32_t c_frame_previous = 0;
  uint32_t current_frame = 0;  // in the C frame in 3.11 and 3.12, otherwise in the thread state
  uint32_t interpreter_threads = 0;

  uint32_t frame_previous = 0;
  uint32_t frame_code = 0;
  uint32_t frame_instruction = 0;  // an index in 3.10, later a pointer
  uint32_t frame_is_entry = 0;     // in 3.11
  uint32_t frame_owner = 0;        // from 3.12
  uint32_t frame_bytecode_copy = 0;

  uint32_t code_file = 0;
  uint32_t code_name = 0;
  uint32_t code_line_table = 0;
  uint32_t code_first_line = 0;
  uint32_t code_bytecode = 0;
  uint32_t code_bytecode_copies = 0;  // without the GIL, from 3.14, each thread runs its own

  uint32_t object_type = 8;
  uint32_t bytes_size = 16;
  uint32_t bytes_data = 32;
  uint32_t string_length = 16;
  uint32_t string_state = 32;
  uint32_t string_kind_bit = 2;
  uint32_t string_ascii_data = 0;
  uint32_t string_other_data = 0;
};

// The layout of the interpreter with this PY_VERSION_HEX, given the addresses of its `_PyRuntime`
// and `PyCode_Type`. There is none for a version or a build that we do not know.
std::optional<Layout> layout_of(uint32_t version, uintptr_t runtime, uintptr_t code_type) noexcept;

}  // namespace rocproxy::stacks::python
