#include "compute/memory/formats.h"

#include <cmath>
#include <utility>

#include "compute/numbers/half.h"
#include "compute/numbers/integers.h"

namespace rocproxy::sim::compute {

std::optional<ElementFormat> ElementFormat::of(u32 data_format, u32 number_format) {
  // The number of components, and the bits of each.
  constexpr std::array<std::pair<u8, u8>, 16> kLayouts{{{},
                                                        {1, 8},
                                                        {1, 16},
                                                        {2, 8},
                                                        {1, 32},
                                                        {2, 16},
                                                        {},
                                                        {},
                                                        {},
                                                        {},
                                                        {4, 8},
                                                        {2, 32},
                                                        {4, 16},
                                                        {3, 32},
                                                        {4, 32}}};
  const auto [components, bits] = kLayouts[data_format];
  const auto number = static_cast<Number>(number_format);
  if (components == 0 || number == Number::kReserved) return std::nullopt;
  return ElementFormat(components, bits, number);
}

bool ElementFormat::is_signed() const {
  return number_ == Number::kSnorm || number_ == Number::kSscaled || number_ == Number::kSint;
}

double ElementFormat::most() const {
  return power_of_two<double>(static_cast<i32>(bits_) - (is_signed() ? 1 : 0)) - 1;
}

u32 ElementFormat::read(const u32* element, u32 selection) const {
  const bool is_integer = number_ == Number::kUint || number_ == Number::kSint;
  if (selection < 4 || selection - 4 >= components_) {
    return selection == 1 || selection == 7 ? (is_integer ? 1 : bits_of(1.0F)) : 0;
  }
  const u32 first_bit = (selection - 4) * bits_;
  const u32 word = element[first_bit / 32];
  const i64 raw = is_signed() ? i64{extracted<i32>(static_cast<i32>(word), first_bit, bits_)}
                              : i64{extracted(word, first_bit, bits_)};
  if (is_integer) return raw;
  if (number_ == Number::kFloat) return bits_ == 16 ? bits_of(from_half(raw)) : raw;
  const auto value = static_cast<double>(raw);
  return bits_of(
      static_cast<float>(number_ <= Number::kSnorm ? greater(value / most(), -1.0) : value));
}

void ElementFormat::write(u32* element, size_t component, u32 value) const {
  if (component >= components_) return;
  if (number_ == Number::kFloat) {
    value = bits_ == 16 ? to_half(as_float(value)) : value;
  } else {
    double wanted = std::isnan(as_float(value)) ? 0 : as_float(value);
    if (number_ <= Number::kSnorm) wanted = std::nearbyint(greater(wanted, -1.0) * most());
    if (number_ == Number::kUint) wanted = value;
    if (number_ == Number::kSint) wanted = static_cast<i32>(value);
    value = static_cast<i64>(bounded(wanted, is_signed() ? -most() - 1 : 0, most()));
  }
  const u32 first_bit = component * bits_;
  element[first_bit / 32] |= extracted(value, 0, bits_) << first_bit % 32;
}

}  // namespace rocproxy::sim::compute
