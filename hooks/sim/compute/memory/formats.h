// The element formats of typed buffer loads and stores.
#pragma once

#include <optional>

#include "compute/numbers/lanes.h"

namespace rocproxy::sim::compute {

class ElementFormat {
 public:
  // Nothing for the formats whose components differ in size.
  static std::optional<ElementFormat> of(u32 data_format, u32 number_format);

  [[nodiscard]] size_t bytes() const { return components_ * bits_ / 8; }

  // A register's value for a descriptor's selection.
  [[nodiscard]] u32 read(const u32* element, u32 selection) const;
  // The element must start as zeros.
  void write(u32* element, size_t component, u32 value) const;

 private:
  enum class Number : u8 { kUnorm, kSnorm, kUscaled, kSscaled, kUint, kSint, kReserved, kFloat };

  ElementFormat(size_t components, u32 bits, Number number)
      : components_(components), bits_(bits), number_(number) {}

  [[nodiscard]] bool is_signed() const;
  [[nodiscard]] double most() const;

  size_t components_;
  u32 bits_;
  Number number_;
};

}  // namespace rocproxy::sim::compute
