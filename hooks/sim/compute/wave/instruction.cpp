#include "compute/wave/instruction.h"

#include "compute/numbers/half.h"

namespace rocproxy::sim::compute {
namespace {

u64 float_constant(size_t index, Type type) {
  // The last is 1 / (2 pi), as the hardware has it.
  constexpr std::array kValues{0.5, -0.5, 1., -1., 2., -2., 4., -4., 0x1.45f306dc9c882p-3};
  const double value = kValues[index];
  if (words_in(type) == 2) return bits_of(value);
  const bool is_half = type == Type::kF16 || type == Type::kF16Bits || type == Type::kF16Pair;
  return is_half ? to_half(static_cast<float>(value)) : bits_of(static_cast<float>(value));
}

u64 widened_literal(u32 literal, Type type) {
  if (type == Type::kF64) return join(0, literal);
  return type == Type::kI64 ? static_cast<u64>(i64{static_cast<i32>(literal)}) : literal;
}

u64 constant_of(const Decoded& decoded, u16 number, Type type) {
  constexpr std::array kApertures{kLdsAperture, kLdsAperture + UINT32_MAX, kScratchAperture,
                                  kScratchAperture + UINT32_MAX};
  if (number <= 192) return number - code::kZero;
  if (number <= 208) return static_cast<u64>(192 - i64{number});
  if (number >= 235 && number <= 238) return kApertures[number - 235];
  if (number >= 240 && number <= 248) return float_constant(number - 240, type);
  const bool has_literal = decoded.form == Form::kShort && decoded.encoding <= Encoding::kVopc;
  if (number == code::kLiteral && has_literal) return widened_literal(decoded.literal, type);
  throw Malformed{};
}

}  // namespace

Operand register_operand(u16 number, Type type) {
  Operand made;
  made.type = type;
  if (number == code::kNone || type == Type::kNone) return made;
  made.is_vector = number >= code::kFirstVector;
  made.index = made.is_vector ? row_of(number) : number;
  return made;
}

Operand operand(const Decoded& decoded, size_t source, Type type) {
  const u16 number = decoded.sources[source];
  if (type == Type::kNone || number < code::kZero || number >= code::kFirstVector) {
    return register_operand(number, type);
  }
  Operand made = register_operand(code::kNone, type);
  if (number == code::kScc) {
    made.index = slot::kScc;
  } else if (number == code::kVccIsZero) {
    made.index = slot::kVccIsZero;
  } else if (number == code::kExecIsZero) {
    made.index = slot::kExecIsZero;
  } else {
    made.constant = constant_of(decoded, number, type);
  }
  return made;
}

}  // namespace rocproxy::sim::compute
