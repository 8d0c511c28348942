#include "compute/scheduler/program.h"

#include <algorithm>
#include <cstdio>

#include "compute/memory/memory.h"
#include "compute/scalar/scalar.h"
#include "compute/vector/vector.h"

namespace rocproxy::sim::compute {
namespace {

constexpr size_t kLongestBlock = 256;
// About 250 MB. Real kernels stay far below it, but a jump into a large array would not.
constexpr size_t kMostInstructions = 2'000'000;

template <Fault::Kind kKind>
const Instruction* fail(Wave& /*wave*/, const Instruction* at) {
  throw Stop{kKind, at->pc};
}

bool prepare_by_encoding(const Decoded& decoded, Instruction& made) {
  switch (decoded.encoding) {
    case Encoding::kSmem:
      return prepare_scalar_memory(decoded, made);
    case Encoding::kDs:
      return prepare_exchange(decoded, made) || prepare_lds(decoded, made);
    case Encoding::kFlat:
    case Encoding::kScratch:
    case Encoding::kGlobal:
      return prepare_flat(decoded, made);
    case Encoding::kMubuf:
    case Encoding::kMtbuf:
      return prepare_buffer(decoded, made);
    default:
      if (decoded.encoding < Encoding::kSmem) {
        return prepare_control(decoded, made) || prepare_scalar_arithmetic(decoded, made);
      }
      return prepare_cross_lane(decoded, made) || prepare_matrix(decoded, made) ||
             prepare_lanewise(decoded, made);
  }
}

}  // namespace

bool prepare(const Decoded& decoded, Instruction& made) {
  made.bytes = decoded.bytes;
  try {
    return !decoded.name.empty() && prepare_by_encoding(decoded, made);
  } catch (const Malformed&) {
    return false;
  }
}

bool Program::fetch(u64 pc, u32& word) const {
  const Region region = environment_.region_at(pc);
  if (region.size == 0 || region.address + region.size - pc < sizeof word) return false;
  std::memcpy(&word, region.host + (pc - region.address), sizeof word);
  return true;
}

bool Program::append(std::vector<Instruction>& block, u64 pc) const {
  u32 first = 0;
  u32 second = 0;
  const bool has_first = fetch(pc, first);
  const bool has_second = fetch(pc + 4, second);
  const Decoded decoded = decode(target_, first, second);
  if (!has_first || (decoded.bytes == 8 && !has_second) || size_ > kMostInstructions) {
    block.push_back(uncounted(pc, fail<Fault::Kind::kFetch>));
    return false;
  }
  Instruction made;
  made.pc = pc;
  if (!prepare(decoded, made)) {
    block.push_back(uncounted(pc, fail<Fault::Kind::kInstruction>));
    return false;
  }
  const auto is_flag = [](u16 source) {
    return source == code::kVccIsZero || source == code::kExecIsZero;
  };
  if (std::ranges::any_of(decoded.sources, is_flag)) block.push_back(flag_update(pc));
  block.push_back(made);
  return !ends_flow(decoded);
}

const Instruction* Program::at(u64 pc) {
  const std::lock_guard held(mutex_);
  if (const auto found = blocks_.find(pc); found != blocks_.end()) return found->second.data();
  std::vector<Instruction> block;
  for (u64 next = pc; append(block, next);) {
    next += block.back().bytes;
    if (block.size() < kLongestBlock && !blocks_.contains(next)) continue;
    block.push_back(continuation(next));
    break;
  }
  block.shrink_to_fit();
  size_ += block.size();
  return blocks_.emplace(pc, std::move(block)).first->second.data();
}

std::string Program::describe(u64 pc) const {
  u32 first = 0;
  u32 second = 0;
  if (!fetch(pc, first)) return {};
  const bool has_second = fetch(pc + 4, second);
  const Decoded decoded = decode(target_, first, second);
  std::array<char, 32> words{};
  std::snprintf(words.data(), words.size(), decoded.bytes == 8 && has_second ? "%08x %08x" : "%08x",
                first, second);
  return decoded.name.empty() ? words.data()
                              : std::string(decoded.name) + " (" + words.data() + ")";
}

}  // namespace rocproxy::sim::compute
