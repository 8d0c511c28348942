// Finds a vector instruction's operation, and reads its modifiers from whichever form it has.

#include <utility>

#include "compute/vector/dpp.h"
#include "compute/vector/operands.h"
#include "compute/vector/operation.h"
#include "compute/vector/vector.h"

namespace rocproxy::sim::compute {
namespace {

const VectorOperation* find_operation(std::string_view name) {
  for (const VectorTable table : {integer_operations(), float_operations(), conversions()}) {
    if (const VectorOperation* found = find_named(table, name)) return found;
  }
  return nullptr;
}

Operand source_of(const Decoded& decoded, const VectorOperation& operation, size_t k, Type type) {
  Operand source = operation.accumulates && k == 2 ? register_operand(decoded.destination, type)
                                                   : operand(decoded, k, type);
  source.high_part.shift = 16;
  return source;
}

// Everything but the modifiers.
void set_operands(const Decoded& decoded, const VectorOperation& operation, Instruction& made) {
  const bool saturates = decoded.clamp && operation.saturating != nullptr;
  made.lanes = saturates ? operation.saturating : operation.lanes;
  made.placement.type = operation.result;
  made.placement.clamp = decoded.clamp && is_float(operation.result);
  made.placement.omod = is_float(operation.result) ? decoded.omod : 0;
  if (operation.result != Type::kNone) made.destination = row_of(decoded.destination);
  if (operation.makes_mask) made.mask_destination = decoded.mask_destination;
  for (size_t k = 0; k < made.sources.size(); ++k) {
    made.sources[k] = source_of(decoded, operation, k, operation.sources[k]);
  }
  if (!operation.takes_carries) return;
  const bool is_named = decoded.form == Form::kLong && operation.sources[2] == Type::kNone;
  made.carries =
      is_named ? operand(decoded, 2, Type::kB64) : register_operand(code::kVcc, Type::kB64);
  if (made.carries.is_vector) throw Malformed{};
}

void set_signs(const Decoded& decoded, const VectorOperation& operation, Instruction& made) {
  // In VOP3, an instruction with a carry has that register's number where others have abs.
  const bool has_abs =
      decoded.form != Form::kLong || !operation.makes_mask || operation.result == Type::kNone;
  for (size_t k = 0; k < made.sources.size() && made.sources[k].type != Type::kNone; ++k) {
    Operand& source = made.sources[k];
    source.absolute = has_abs && flag(decoded.abs, k);
    source.part.negated = source.high_part.negated = flag(decoded.neg, k);
  }
}

void set_halves(const Decoded& decoded, Instruction& made) {
  for (size_t k = 0; k < made.sources.size(); ++k) {
    if (!is_16_bits(made.sources[k].type) || !flag(decoded.op_sel, k)) continue;
    made.sources[k].width = 16;
    made.sources[k].part.shift = 16;
  }
  if (!is_16_bits(made.placement.type)) return;
  made.placement.width = 16;
  made.placement.shift = flag(decoded.op_sel, 3) ? 16 : 0;
  made.placement.rest = Placement::Rest::kKept;
}

// The shift and width of SDWA's four bytes, two halves and whole word.
std::pair<u8, u8> selected_bits(u8 select, Type type) {
  constexpr std::array<std::pair<u8, u8>, 7> kBits{
      {{0, 8}, {8, 8}, {16, 8}, {24, 8}, {0, 16}, {16, 16}, {0, 32}}};
  if (select >= kBits.size() || words_in(type) > 1) throw Malformed{};
  return kBits[select];
}

void set_sdwa(const Decoded& decoded, Instruction& made) {
  for (size_t k = 0; k < 2 && made.sources[k].type != Type::kNone; ++k) {
    Operand& source = made.sources[k];
    const auto [shift, width] = selected_bits(decoded.sdwa.source_select[k], source.type);
    source.part.shift = shift;
    source.width = width;
    source.sign_extended = flag(decoded.sdwa.sign_extend, k);
  }
  Placement& placement = made.placement;
  if (placement.type == Type::kNone) return;
  if (decoded.sdwa.unused_bits > static_cast<u8>(Placement::Rest::kKept)) throw Malformed{};
  const auto [shift, width] = selected_bits(decoded.sdwa.destination_select, placement.type);
  placement.shift = shift;
  placement.width = width;
  placement.rest = static_cast<Placement::Rest>(decoded.sdwa.unused_bits);
}

void prepare_operation(const Decoded& decoded, const VectorOperation& operation,
                       Instruction& made) {
  set_operands(decoded, operation, made);
  set_signs(decoded, operation, made);
  if (operation.selects_halves) set_halves(decoded, made);
  if (decoded.form == Form::kSdwa) set_sdwa(decoded, made);
  if (decoded.form == Form::kDpp) {
    made.variant |= kHasDpp | (operation.is_reversed ? kPermutesSecond : 0);
    made.immediate = dpp_setting(decoded);
  }
  if (operation.is_reversed) std::swap(made.sources[0], made.sources[1]);
  made.run = vector_handler(made);
}

// In VOP3P, each source says which of its halves goes into each half of the operation.
void set_both_halves(const Decoded& decoded, u8 half_bits, Instruction& made) {
  const bool is_short = decoded.form != Form::kLong;
  for (size_t k = 0; k < made.sources.size(); ++k) {
    Operand& source = made.sources[k];
    const bool has_sign =
        is_float(source.type) || source.type == Type::kF16Pair || source.type == Type::kF16Bits;
    source.part.shift = flag(decoded.op_sel, k) ? half_bits : 0;
    source.high_part.shift = is_short || flag(decoded.op_sel_hi, k) ? half_bits : 0;
    source.part.negated = has_sign && flag(decoded.neg, k);
    source.high_part.negated = has_sign && flag(decoded.abs, k);
  }
}

bool prepare_packed(const Decoded& decoded, std::string_view name, Instruction& made) {
  const VectorOperation* operation = find_operation(name);
  if (operation == nullptr || decoded.form == Form::kSdwa || decoded.form == Form::kDpp) {
    return false;
  }
  set_operands(decoded, *operation, made);
  if (name == "mov_b32") {
    made.variant = kMovesPair;
    made.sources[1] = operand(decoded, 1, Type::kB32);
  }
  const u8 half_bits = is_16_bits(operation->result) ? 16 : 32;
  set_both_halves(decoded, half_bits, made);
  for (Operand& source : made.sources) source.width = half_bits;
  if (made.variant == kMovesPair) made.sources[1].high_part = made.sources[1].part;
  made.run = run_packed;
  return true;
}

// Each source of v_fma_mix is a float, or either half of its register.
void prepare_mixed(const Decoded& decoded, std::string_view result, Instruction& made) {
  VectorOperation operation = *find_operation("fma_f32");
  for (size_t k = 0; k < made.sources.size(); ++k) {
    if (flag(decoded.op_sel_hi, k)) operation.sources[k] = Type::kF16;
  }
  if (result != "_f32") operation.result = Type::kF16;
  Decoded as_vop3 = decoded;
  if (result == "hi_f16") as_vop3.op_sel |= 8;
  prepare_operation(as_vop3, selecting(operation), made);
}

// The dot products, and the moves of accumulation registers.
void prepare_whole_words(const Decoded& decoded, const VectorOperation& operation,
                         Instruction& made) {
  set_operands(decoded, operation, made);
  set_both_halves(decoded, 16, made);
  for (Operand& source : made.sources) {
    if (source.type != Type::kF16Pair && source.type != Type::kB16Pair) source.part.shift = 0;
  }
  made.run = vector_handler(made);
}

}  // namespace

bool prepare_lanewise(const Decoded& decoded, Instruction& made) {
  std::string_view name = decoded.name.substr(2);
  made.kind = InstructionClass::kVector;
  if (take_prefix(name, "pk_")) return prepare_packed(decoded, name, made);
  if (take_prefix(name, "fma_mix")) {
    prepare_mixed(decoded, name, made);
    return true;
  }

  u32 condition = 0;
  const bool compares = decoded.encoding == Encoding::kVopc;
  const VectorOperation* operation =
      compares ? find_compare(name, condition) : find_operation(name);
  if (operation == nullptr) return false;
  made.carries = constant_operand(condition);
  if (name.starts_with("cmpx_")) made.variant = kWritesExec;
  if (decoded.encoding == Encoding::kVop3p) {
    prepare_whole_words(decoded, *operation, made);
  } else {
    prepare_operation(decoded, *operation, made);
  }
  return true;
}

}  // namespace rocproxy::sim::compute
