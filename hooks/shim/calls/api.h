// How the shim describes one of HIP's functions: what it does, and which argument means what.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "rocproxy/spool.h"

namespace rocproxy::calls {

inline constexpr uint8_t kRegisterWords = 6;
inline constexpr uint8_t kMostStackWords = 8;

// The meaning of one word of the arguments. The first six words are in registers.
enum Role : uint8_t {
  kAny,  // of no interest
  kStream,
  kConfig,     // points to a launch's configuration, which holds its stream
  kHandle,     // the memory, event, graph or module that the call uses
  kMade,       // points to where the call stores the memory, event, graph or module that it makes
  kNewStream,  // the same for a stream
  kPitch,      // points to where the call stores the length of a row, a factor of the size
  kTo,         // the two ends of a copy. One that has no word is an array or a symbol on the GPU
  kFrom,
  kDeclared,  // a hipMemcpyKind
  kShape,     // points to a structure with the whole copy: see Shape
  kSize,      // there can be three of these, and their product is the size
  kRoles = kSize + 3,
};

enum class Shape : uint8_t { kNone, kDriver2d, kDriver3d, kRuntime3d, kPeer3d, kList, kList3d };

// What the arguments do not tell.
struct Traits {
  bool waits = false;  // the host waits for the GPU, unless all memory involved is on the GPU
  uint8_t element_bytes = 1;
  spool::Direction direction = spool::Direction::kNone;  // as its name declares
  spool::HostMemory allocates = spool::HostMemory::kNone;
  bool is_listed = false;  // the HSA runtime cannot tell what this memory is: see memory.h
  Shape shape = Shape::kNone;
};

class Api {
 public:
  consteval Api(const char* function, spool::CallKind does, std::initializer_list<Role> roles,
                Traits its = {})
      : name(function), kind(does), traits(its) {
    uint8_t position = 0;
    for (const Role role : roles) {
      int free = role;
      while (role == kSize && has(static_cast<Role>(free))) ++free;
      positions_[free] = ++position;
    }
    // The stack is aligned to two words, so the caller has left room for an even number.
    stack_words = position > kRegisterWords ? (position - kRegisterWords + 1) / 2 * 2 : 0;
  }

  [[nodiscard]] constexpr bool has(Role role) const { return positions_[role] != 0; }
  [[nodiscard]] constexpr uint8_t position(Role role) const { return positions_[role] - 1; }

  const char* name;
  spool::CallKind kind;
  Traits traits;
  uint8_t stack_words = 0;

 private:
  uint8_t positions_[kRoles] = {};  // from 1
};

// The arguments of one call.
struct Arguments {
  const Api& api;
  const uint64_t* registers;
  const uint64_t* stack;

  [[nodiscard]] uint64_t at(uint8_t position) const {
    return position < kRegisterWords ? registers[position] : stack[position - kRegisterWords];
  }
  // 0 if the function has no such argument.
  [[nodiscard]] uint64_t operator[](Role role) const {
    return api.has(role) ? at(api.position(role)) : 0;
  }
};

// The word at `address`, or 0 if that is null.
inline uint64_t word_at(uint64_t address) {
  return address != 0 ? *reinterpret_cast<const uint64_t*>(address) : 0;
}

inline constexpr size_t kMostApis = 192;
// Each function has a plain and a `_spt` symbol, and two have C++ names as well.
inline constexpr uint32_t kMostSymbols = 512;

// Every function that is recorded.
std::span<const Api> all_apis();

}  // namespace rocproxy::calls
