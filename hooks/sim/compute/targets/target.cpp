#include "compute/targets/target.h"

#include <algorithm>
#include <charconv>

namespace rocproxy::sim::compute {

const Target* Target::named(std::string_view name) {
  // Never destroyed: kernels may run while the program exits.
  static const Target* const gfx90a = new Target(make_gfx90a());
  return name == "gfx90a" ? gfx90a : nullptr;
}

std::string_view Target::name_of(Encoding encoding, u32 opcode) const {
  const auto& names = names_[static_cast<size_t>(encoding)];
  return opcode < names.size() ? std::string_view(names[opcode]) : "";
}

void Target::list(Encoding encoding, u32 first, const std::string& prefix, std::string_view words,
                  const std::string& suffix) {
  auto& names = names_[static_cast<size_t>(encoding)];
  for (size_t opcode = first; !words.empty();) {
    const std::string_view word = words.substr(0, words.find(' '));
    words.remove_prefix(std::min(word.size() + 1, words.size()));
    if (std::from_chars(word.begin(), word.end(), opcode).ec == std::errc{}) continue;
    names.resize(std::max(names.size(), opcode + 1));
    names[opcode++].assign(prefix).append(word).append(suffix);
  }
}

}  // namespace rocproxy::sim::compute
