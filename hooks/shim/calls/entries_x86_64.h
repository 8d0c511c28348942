// Where a redirected call of HIP arrives, and how it is passed on.
//
// All of the recorded functions take integers, pointers and structures of those, and return an int.
// So one C++ function can stand for them all: it takes the six registers, and the words on the
// stack as one structure. Each symbol has a few instructions of its own that put its number into
// the first floating-point register, which no argument uses.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "calls/api.h"

namespace rocproxy::calls {

template <size_t kWords>
struct StackWords {
  // It is aligned like the stack, and never passed in registers, as all six are taken.
  uint64_t words[kWords];
};

// The address to call for this number. `rocproxy_hip_call` then gets the number's bits as `entry`.
void* entry_point(uint32_t number);

// Only the words that the function really has may be read from `stack`.
extern "C" int rocproxy_hip_call(uint64_t first, uint64_t second, uint64_t third, uint64_t fourth,
                                 uint64_t fifth, uint64_t sixth, StackWords<kMostStackWords> stack,
                                 float entry);

template <typename... Stack>
[[gnu::always_inline]] inline int call_with(void* function, const uint64_t* in,
                                            const Stack&... stack) {
  using Word = uint64_t;
  return reinterpret_cast<int (*)(Word, Word, Word, Word, Word, Word, Stack...)>(function)(
      in[0], in[1], in[2], in[3], in[4], in[5], stack...);
}

template <size_t kWords>
[[gnu::always_inline]] inline int call_with_stack(void* function, const Arguments& arguments) {
  StackWords<kWords> stack;
  std::memcpy(&stack, arguments.stack, sizeof stack);
  return call_with(function, arguments.registers, stack);
}

[[gnu::always_inline]] inline int pass_on(void* function, const Arguments& arguments) {
  const uint8_t words = arguments.api.stack_words;
  if (words == 2) return call_with_stack<2>(function, arguments);
  if (words == 0) return call_with(function, arguments.registers);
  if (words == 4) return call_with_stack<4>(function, arguments);
  if (words == 6) return call_with_stack<6>(function, arguments);
  return call_with_stack<kMostStackWords>(function, arguments);
}

}  // namespace rocproxy::calls
