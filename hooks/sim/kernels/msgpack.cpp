#include "kernels/msgpack.h"

#include <algorithm>

namespace rocproxy::sim {

std::span<const std::byte> MsgPack::take(uint64_t count) {
  const auto taken = bytes_.first(std::min<uint64_t>(count, bytes_.size()));
  bytes_ = bytes_.subspan(taken.size());
  return taken;
}

uint64_t MsgPack::take_number(unsigned width) {
  uint64_t number = 0;
  for (const std::byte byte : take(width)) number = number << 8 | std::to_integer<uint64_t>(byte);
  return number;
}

// The ranges are those of the format's table. Metadata holds no floats, blobs or extensions.
MsgPack::Token MsgPack::take_tag() {
  const uint64_t tag = take_number(1);
  if (tag < 0x80) return {Kind::kNumber, tag};
  if (tag < 0x90) return {Kind::kMap, tag - 0x80};
  if (tag < 0xa0) return {Kind::kArray, tag - 0x90};
  if (tag < 0xc0) return {Kind::kText, tag - 0xa0};
  if (tag >= 0xcc && tag <= 0xd3) return {Kind::kNumber, take_number(1U << (tag % 4))};
  if (tag >= 0xd9 && tag <= 0xdb) return {Kind::kText, take_number(1U << (tag - 0xd9))};
  if (tag == 0xdc || tag == 0xdd) return {Kind::kArray, take_number(2U << (tag - 0xdc))};
  if (tag == 0xde || tag == 0xdf) return {Kind::kMap, take_number(2U << (tag - 0xde))};
  return {};
}

MsgPack::Token MsgPack::take_token() {
  Token token = take_tag();
  if (token.kind == Kind::kText) {
    const auto text = take(token.value);
    token.text = {reinterpret_cast<const char*>(text.data()), text.size()};
  }
  return token;
}

MsgPack MsgPack::take_value() {
  const MsgPack value = *this;
  for (uint64_t left = 1; left > 0 && !bytes_.empty(); --left) {
    const Token token = take_token();
    if (token.kind == Kind::kArray) left += token.value;
    if (token.kind == Kind::kMap) left += 2 * token.value;
  }
  return value;
}

MsgPack MsgPack::operator[](std::string_view key) const {
  MsgPack rest = *this;
  const Token map = rest.take_token();
  for (uint64_t i = 0; map.kind == Kind::kMap && i < map.value && !rest.bytes_.empty(); ++i) {
    if (rest.take_value().text() == key) return rest;
    rest.take_value();
  }
  return {};
}

std::vector<MsgPack> MsgPack::items() const {
  MsgPack rest = *this;
  const Token array = rest.take_token();
  std::vector<MsgPack> items;
  while (array.kind == Kind::kArray && items.size() < array.value && !rest.bytes_.empty()) {
    items.push_back(rest.take_value());
  }
  return items;
}

std::string_view MsgPack::text() const { return MsgPack(*this).take_token().text; }

uint64_t MsgPack::number() const {
  const Token token = MsgPack(*this).take_token();
  return token.kind == Kind::kNumber ? token.value : 0;
}

}  // namespace rocproxy::sim
