// Takes an instruction's words apart. It knows where the fields are, and not what they do.
#pragma once

#include <array>
#include <string_view>

#include "compute/targets/target.h"

namespace rocproxy::sim::compute {

// Operands are numbered as in a VOP3 source field, with the accumulation registers added.
namespace code {
constexpr u16 kVcc = 106;
constexpr u16 kM0 = 124;
constexpr u16 kExec = 126;
constexpr u16 kZero = 128;  // the first that is no scalar register
constexpr u16 kSdwa = 249;
constexpr u16 kDpp = 250;
constexpr u16 kVccIsZero = 251;
constexpr u16 kExecIsZero = 252;
constexpr u16 kScc = 253;
constexpr u16 kLiteral = 255;
constexpr u16 kFirstVector = 256;
constexpr u16 kFirstAccumulator = 512;
constexpr u16 kNone = 0xffff;
}  // namespace code

// How a VOP1, VOP2 or VOPC instruction is written.
enum class Form : u8 { kShort, kLong, kSdwa, kDpp };

struct Decoded {
  std::string_view name;  // empty if the words are no instruction
  Encoding encoding = Encoding::kCount;
  Form form = Form::kShort;
  u8 bytes = 4;

  u16 destination = code::kNone;
  // SMEM: base, offset. DS: address, data, more data. FLAT: address, data, scalar address.
  // MUBUF and MTBUF: address, descriptor, scalar offset; their data is in `destination`.
  std::array<u16, 3> sources{code::kNone, code::kNone, code::kNone};
  u16 mask_destination = code::kVcc;  // of a compare or a carry
  u32 literal = 0;
  i32 immediate = 0;  // or a memory instruction's offset

  // Each has one bit for each source. Bit 3 of `op_sel` is for the destination.
  u8 abs = 0;  // in VOP3P, this negates the high half
  u8 neg = 0;
  u8 op_sel = 0;
  u8 op_sel_hi = 0;
  bool clamp = false;
  u8 omod = 0;

  struct {
    std::array<u8, 2> source_select;
    u8 sign_extend;
    u8 destination_select;
    u8 unused_bits;
  } sdwa{};

  struct {
    u16 control;
    u8 rows;
    u8 banks;
    bool zero_if_absent;
  } dpp{};

  struct {
    u8 cbsz;
    u8 abid;
    u8 blgp;
  } matrix{};

  struct {
    bool glc;  // coherent, or for an atomic, that it returns the old value
    bool has_offset;
    bool has_index;
    bool to_lds;
    bool gds;
    u8 data_format;
    u8 number_format;
  } memory{};
};

// `second` matters only if the result is 8 bytes long.
Decoded decode(const Target& target, u32 first, u32 second);

}  // namespace rocproxy::sim::compute
