// What all vector loads, stores and atomics share: their registers, and the watch for waiting.
#pragma once

#include "compute/memory/spaces.h"

namespace rocproxy::sim::compute {

// By the end of a flat or buffer instruction's name, such as "dwordx2". Null if it is unknown.
const Transfer* find_transfer(std::string_view name);

void unpack_to_registers(Wave& wave, size_t destination, Transfer transfer, const u32* packed,
                         Mask lanes);
// The result is in `room`, or is the register itself.
const u32* pack_from_registers(const Wave& wave, size_t source, Transfer transfer, u32* room);

// Shows a read to the wave's watch, and returns the next instruction, or ends the turn if the read
// was a retry. `address` is that of the first of `lanes`. An atomic also says how many stores it
// made.
const Instruction* watch_read(Wave& wave, const Instruction* at, u64 address, const u32* packed,
                              size_t words, Mask lanes, u64 own_stores = 0);

// As `watch_read`, but only if the load may be part of a wait.
inline const Instruction* after_load(Wave& wave, const Instruction* at, u64 address,
                                     const u32* packed, size_t words, Mask lanes) {
  if (at->coherent || wave.suspicion != 0) {
    return watch_read(wave, at, address, packed, words, lanes);
  }
  wave.watch.note_access(address);
  return at + 1;
}

// An atomic on each of `lanes`, in order. Its operands are the rows `data` and `more`. If the
// instruction is coherent, the old values go to its destination.
const Instruction* run_atomic(Wave& wave, const Instruction* at, const Addresses& addresses,
                              Mask lanes, size_t data, size_t more);

}  // namespace rocproxy::sim::compute
