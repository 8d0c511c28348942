// A kernel's instructions, each prepared when a wave first comes near it.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {

// Any thread may call it.
class Program final : public Code {
 public:
  Program(const Target& target, const Environment& environment)
      : target_(target), environment_(environment) {}

  // What cannot be read or decoded becomes an instruction that faults when it is reached.
  const Instruction* at(u64 pc) override;

  // An instruction's name and encoding, for a message.
  [[nodiscard]] std::string describe(u64 pc) const;

 private:
  [[nodiscard]] bool fetch(u64 pc, u32& word) const;
  // Returns whether the next instruction in memory can follow.
  bool append(std::vector<Instruction>& block, u64 pc) const;

  const Target& target_;
  const Environment& environment_;
  std::mutex mutex_;
  std::unordered_map<u64, std::vector<Instruction>> blocks_;  // by their first address
  size_t size_ = 0;
};

// Prepares one instruction. Returns false if it is unknown or malformed.
bool prepare(const Decoded& decoded, Instruction& made);

}  // namespace rocproxy::sim::compute
