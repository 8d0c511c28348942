// Just enough MessagePack to read a code object's metadata.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace rocproxy::sim {

// A view of one value. What is missing, cut short or of another type reads as empty or 0.
class MsgPack {
 public:
  MsgPack() = default;
  explicit MsgPack(std::span<const std::byte> bytes) : bytes_(bytes) {}

  [[nodiscard]] MsgPack operator[](std::string_view key) const;
  [[nodiscard]] std::vector<MsgPack> items() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] uint64_t number() const;

 private:
  enum class Kind : uint8_t { kOther, kNumber, kText, kArray, kMap };
  struct Token {
    Kind kind = Kind::kOther;
    uint64_t value = 0;  // a number, or a length
    std::string_view text{};
  };

  std::span<const std::byte> take(uint64_t count);
  uint64_t take_number(unsigned width);
  Token take_tag();
  Token take_token();
  MsgPack take_value();

  std::span<const std::byte> bytes_;
};

}  // namespace rocproxy::sim
