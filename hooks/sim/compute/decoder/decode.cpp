#include "compute/decoder/decode.h"

#include <algorithm>

namespace rocproxy::sim::compute {
namespace {

constexpr u16 vector_register(u32 number, bool is_accumulator = false) {
  return (is_accumulator ? code::kFirstAccumulator : code::kFirstVector) + number;
}

constexpr u16 as_accumulator(u16 operand, bool wanted = true) {
  return wanted && operand >= code::kFirstVector ? operand + code::kFirstVector : operand;
}

class Decoder {
 public:
  Decoder(const Target& target, u32 first, u32 second)
      : target_(target), first_(first), second_(second) {}

  Decoded run() {
    if (!flag(first_, 31)) {
      short_vector();
    } else if (!flag(first_, 30)) {
      scalar();
    } else {
      long_instruction();
    }
    return out_;
  }

 private:
  [[nodiscard]] u16 low(unsigned bit, unsigned width) const { return field(first_, bit, width); }
  [[nodiscard]] u16 high(unsigned bit, unsigned width) const { return field(second_, bit, width); }

  void identify(Encoding encoding, u32 opcode) {
    out_.encoding = encoding;
    out_.name = target_.name_of(encoding, opcode);
  }

  void take_literal() {
    if (std::ranges::count(out_.sources, code::kLiteral) == 0) return;
    if (out_.bytes == 8) out_.name = {};  // there is no room for it
    out_.bytes = 8;
    out_.literal = second_;
  }

  void scalar() {
    const u16 kind = low(23, 7);
    if (kind == 0x7f) {
      identify(Encoding::kSopp, low(16, 7));
      out_.immediate = signed_field(first_, 0, 16);
    } else if (kind == 0x7e) {
      identify(Encoding::kSopc, low(16, 7));
      out_.sources = {low(0, 8), low(8, 8), code::kNone};
      if (out_.name == "s_set_gpr_idx_on") {
        out_.immediate = low(8, 4);
        out_.sources[1] = code::kNone;
      }
    } else if (kind == 0x7d) {
      identify(Encoding::kSop1, low(8, 8));
      out_.destination = low(16, 7);
      if (out_.name != "s_getpc_b64") out_.sources[0] = low(0, 8);
    } else if (kind >= 0x60) {
      identify(Encoding::kSopk, low(23, 5));
      out_.destination = low(16, 7);
      out_.immediate = signed_field(first_, 0, 16);
      if (out_.name == "s_setreg_imm32_b32") out_.sources[0] = code::kLiteral;
    } else {
      identify(Encoding::kSop2, kind);
      out_.destination = low(16, 7);
      out_.sources = {low(0, 8), low(8, 8), code::kNone};
    }
    take_literal();
  }

  void short_vector() {
    const u16 kind = low(25, 6);
    out_.sources = {low(0, 9), vector_register(low(9, 8)), code::kNone};
    if (kind == 0x3e) {
      identify(Encoding::kVopc, low(17, 8));
    } else {
      identify(kind == 0x3f ? Encoding::kVop1 : Encoding::kVop2, kind == 0x3f ? low(9, 8) : kind);
      out_.destination = vector_register(low(17, 8));
    }
    if (out_.sources[0] == code::kSdwa) sdwa();
    if (out_.form == Form::kShort && out_.sources[0] == code::kDpp) dpp();
    if (kind == 0x3f) out_.sources[1] = code::kNone;
    if (out_.name.starts_with("v_madak_")) out_.sources[2] = code::kLiteral;
    if (out_.name.starts_with("v_madmk_")) {
      out_.sources = {out_.sources[0], code::kLiteral, out_.sources[1]};
    }
    take_literal();
    special_registers();
  }

  void sdwa() {
    out_.form = Form::kSdwa;
    out_.bytes = 8;
    out_.sources[0] = flag(second_, 23) ? high(0, 8) : vector_register(high(0, 8));
    if (flag(second_, 31)) out_.sources[1] = low(9, 8);
    out_.sdwa.source_select = {static_cast<u8>(high(16, 3)), static_cast<u8>(high(24, 3))};
    out_.sdwa.sign_extend = high(19, 1) | high(27, 1) << 1;
    out_.neg = high(20, 1) | high(28, 1) << 1;
    out_.abs = high(21, 1) | high(29, 1) << 1;
    if (out_.encoding == Encoding::kVopc) {
      if (flag(second_, 15)) out_.mask_destination = high(8, 7);
      return;
    }
    out_.sdwa.destination_select = high(8, 3);
    out_.sdwa.unused_bits = high(11, 2);
    out_.clamp = flag(second_, 13);
    out_.omod = high(14, 2);
  }

  void dpp() {
    out_.form = Form::kDpp;
    out_.bytes = 8;
    out_.sources[0] = vector_register(high(0, 8));
    out_.dpp = {high(8, 9), static_cast<u8>(high(28, 4)), static_cast<u8>(high(24, 4)),
                flag(second_, 19)};
    out_.neg = high(20, 1) | high(22, 1) << 1;
    out_.abs = high(21, 1) | high(23, 1) << 1;
  }

  // For these instructions, the name says which kind of register a field means.
  void special_registers() {
    if (out_.name == "v_readlane_b32" || out_.name == "v_readfirstlane_b32") {
      out_.destination -= code::kFirstVector;
    }
    if (!out_.name.starts_with("v_accvgpr_")) return;
    out_.sources[0] = as_accumulator(out_.sources[0], out_.name != "v_accvgpr_write_b32");
    out_.destination = as_accumulator(out_.destination, out_.name != "v_accvgpr_read_b32");
  }

  void long_instruction() {
    out_.bytes = 8;
    switch (low(26, 6)) {
      case 0x30:
        return scalar_memory();
      case 0x34:
        return long_vector();
      case 0x36:
        return data_share();
      case 0x37:
        return flat();
      case 0x38:
        identify(Encoding::kMubuf, low(18, 7));
        out_.memory.to_lds = flag(first_, 16);
        return buffer();
      case 0x3a:
        identify(Encoding::kMtbuf, low(15, 4));
        out_.memory.data_format = low(19, 4);
        out_.memory.number_format = low(23, 3);
        return buffer();
      default:
        return;
    }
  }

  void long_vector() {
    const u16 opcode = low(16, 10);
    out_.form = Form::kLong;
    out_.destination = vector_register(low(0, 8));
    out_.sources = {high(0, 9), high(9, 9), high(18, 9)};
    out_.abs = low(8, 3);
    out_.neg = high(29, 3);
    out_.clamp = flag(first_, 15);
    if (opcode >= 0x380) return packed(opcode - 0x380);
    out_.op_sel = low(11, 4);
    out_.omod = high(27, 2);
    out_.mask_destination = low(8, 7);  // in the place of abs and op_sel, if there is a carry
    if (opcode < 0x100) {
      identify(Encoding::kVopc, opcode);
      out_.destination = code::kNone;
      out_.mask_destination = low(0, 7);
    } else if (opcode < 0x140) {
      identify(Encoding::kVop2, opcode - 0x100);
    } else if (opcode < 0x1c0) {
      identify(Encoding::kVop1, opcode - 0x140);
    } else {
      identify(Encoding::kVop3, opcode);
    }
    for (const char* only_short : {"v_madak_", "v_madmk_", "v_swap_", "v_accvgpr_", "v_pk_fmac_"}) {
      if (out_.name.starts_with(only_short)) out_.name = {};
    }
    special_registers();
  }

  void packed(u32 opcode) {
    identify(Encoding::kVop3p, opcode);
    if (!out_.name.starts_with("v_mfma_")) {
      out_.op_sel = low(11, 3);
      out_.op_sel_hi = high(27, 2) | low(14, 1) << 2;
      return special_registers();
    }
    out_.matrix = {out_.abs, static_cast<u8>(low(11, 4)), out_.neg};
    out_.destination = as_accumulator(out_.destination, out_.clamp);
    out_.sources = {as_accumulator(high(0, 9), flag(second_, 27)),
                    as_accumulator(high(9, 9), flag(second_, 28)),
                    as_accumulator(high(18, 9), out_.clamp)};
    out_.abs = out_.neg = 0;
    out_.clamp = false;
  }

  void scalar_memory() {
    identify(Encoding::kSmem, low(18, 8));
    out_.destination = low(6, 7);
    out_.sources[0] = low(0, 6) * 2;
    out_.memory.glc = flag(first_, 16);
    if (flag(first_, 17)) {
      out_.immediate = signed_field(second_, 0, 21);
    } else {
      out_.sources[1] = high(0, 7);
    }
    if (flag(first_, 14)) out_.sources[1] = high(25, 7);
  }

  void data_share() {
    identify(Encoding::kDs, low(17, 8));
    const bool acc = flag(first_, 25);
    out_.destination = vector_register(high(24, 8), acc);
    out_.sources = {vector_register(high(0, 8)), vector_register(high(8, 8), acc),
                    vector_register(high(16, 8), acc)};
    out_.immediate = low(0, 16);
    out_.memory.gds = flag(first_, 16);
  }

  void flat() {
    constexpr std::array kSegments{Encoding::kFlat, Encoding::kScratch, Encoding::kGlobal};
    constexpr u16 kOff = 0x7f;
    const u16 segment = low(14, 2);
    if (segment == kSegments.size()) return;
    identify(kSegments[segment], low(18, 7));
    const bool acc = flag(second_, 23);
    const bool has_base = segment != 0 && high(16, 7) != kOff;
    out_.destination = vector_register(high(24, 8), acc);
    out_.sources = {vector_register(high(0, 8)), vector_register(high(8, 8), acc),
                    has_base ? high(16, 7) : code::kNone};
    if (has_base && out_.encoding == Encoding::kScratch) out_.sources[0] = code::kNone;
    out_.immediate = segment == 0 ? low(0, 12) : signed_field(first_, 0, 13);
    out_.memory.to_lds = flag(first_, 13);
    out_.memory.glc = flag(first_, 16);
  }

  void buffer() {
    out_.destination = vector_register(high(8, 8), flag(second_, 23));
    out_.sources = {vector_register(high(0, 8)), static_cast<u16>(high(16, 5) * 4), high(24, 8)};
    out_.immediate = low(0, 12);
    out_.memory.has_offset = flag(first_, 12);
    out_.memory.has_index = flag(first_, 13);
    out_.memory.glc = flag(first_, 14);
  }

  const Target& target_;
  u32 first_;
  u32 second_;
  Decoded out_;
};

}  // namespace

Decoded decode(const Target& target, u32 first, u32 second) {
  return Decoder(target, first, second).run();
}

}  // namespace rocproxy::sim::compute
