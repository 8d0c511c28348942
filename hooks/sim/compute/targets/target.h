// What differs between GPUs: which instruction each opcode is. What an instruction does follows
// from its name, and is the same for all of them.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "compute/numbers/lanes.h"

namespace rocproxy::sim::compute {

// As AMD's manuals name them.
enum class Encoding : u8 {
  kSop2,
  kSopk,
  kSop1,
  kSopc,
  kSopp,
  kSmem,
  kVop2,
  kVop1,
  kVopc,
  kVop3,
  kVop3p,
  kDs,
  kFlat,
  kScratch,
  kGlobal,
  kMubuf,
  kMtbuf,
  kCount
};

class Target {
 public:
  // Null if there is no table for it.
  static const Target* named(std::string_view name);

  // Empty if the opcode is no instruction.
  [[nodiscard]] std::string_view name_of(Encoding encoding, u32 opcode) const;

  // Names consecutive opcodes: each is `prefix`, a word of `words`, and `suffix`. A word that is a
  // number says which opcode comes next.
  void list(Encoding encoding, u32 first, const std::string& prefix, std::string_view words,
            const std::string& suffix = "");

 private:
  std::array<std::vector<std::string>, static_cast<size_t>(Encoding::kCount)> names_;
};

Target make_gfx90a();

}  // namespace rocproxy::sim::compute
