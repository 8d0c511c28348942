// The commands that ROCr writes to a copy engine's (SDMA) ring. Every count is stored minus one.
// ROCm installs no header for these; tests/sim/ checks them by the bytes that they move.
#pragma once

#include <array>
#include <cstdint>

namespace rocproxy::sim::sdma {

enum class Op : uint8_t {
  kNop = 0,
  kCopy = 1,
  kFence = 5,
  kTrap = 6,
  kPoll = 8,
  kAtomic = 10,
  kFill = 11,
  kTimestamp = 13,
  kCacheControl = 17,
};
constexpr uint8_t kCopyLinear = 0;
constexpr uint8_t kCopyRectangle = 4;

#pragma pack(push, 4)  // commands are aligned to 32 bits only

struct Header {
  Op op;
  uint8_t sub_op;
  uint16_t extra_words : 13;  // of a NOP
  uint16_t high_bits : 3;     // a rectangle's log2 element size; see also kPollsMemory
};
// Without this bit a poll addresses a register, which is how the runtime flushes the host path.
constexpr unsigned kPollsMemory = 4;

struct LinearCopy {
  Header header;
  uint32_t count : 30;
  uint32_t parameters;
  uint64_t source;
  uint64_t destination;
};

// A box within a pitched buffer, in elements. gfx12 widened the fields.
template <int kXyBits, int kZBits, int kPitchBits, int kSliceBits>
struct RectangleCopy {
  struct Side {
    uint64_t address;
    uint16_t x : kXyBits;
    uint16_t : 0;
    uint16_t y : kXyBits;
    uint32_t : 0;
    uint32_t z : kZBits;
    uint32_t : 32 - kZBits - kPitchBits;
    uint32_t pitch : kPitchBits;
    uint32_t slice : kSliceBits;
  };
  Header header;
  Side source;
  Side destination;
  uint16_t width : kXyBits;
  uint16_t : 0;
  uint16_t height : kXyBits;
  uint32_t : 0;
  uint32_t depth : kZBits;
};
using RectangleCopyGfx9 = RectangleCopy<14, 11, 19, 28>;
using RectangleCopyGfx12 = RectangleCopy<16, 14, 16, 32>;

struct Fence {
  Header header;
  uint64_t address;
  uint32_t value;
};

struct Trap {
  Header header;
  uint32_t event_id : 28;
};

// Waits until a word equals `value`, the only comparison that the runtime asks for.
struct Poll {
  Header header;
  uint64_t address;
  uint32_t value;
  uint32_t mask;
  uint32_t retries;
};

// A 64-bit addition, the only operation that the runtime asks for.
struct Atomic {
  Header header;
  uint64_t address;
  uint64_t operand;
  uint64_t comparand;
  uint32_t interval;
};

struct Fill {
  Header header;
  uint64_t address;
  uint32_t value;
  uint32_t count : 22;  // in bytes, rounded down to the last word
};

struct Timestamp {
  Header header;
  uint64_t address;
};

struct CacheControl {
  Header header;
  std::array<uint32_t, 4> range;
};

#pragma pack(pop)

template <class Command>
constexpr unsigned kWords = sizeof(Command) / sizeof(uint32_t);
static_assert(kWords<Header> == 1 && kWords<LinearCopy> == 7 && kWords<Fence> == 4);
static_assert(kWords<RectangleCopyGfx9> == 13 && kWords<RectangleCopyGfx12> == 13);
static_assert(kWords<Trap> == 2 && kWords<Poll> == 6 && kWords<Atomic> == 8);
static_assert(kWords<Fill> == 5 && kWords<Timestamp> == 3 && kWords<CacheControl> == 5);

}  // namespace rocproxy::sim::sdma
