// The flat, global and scratch instructions. Their sources are the address, the data and the base.

#include "compute/memory/atomics.h"
#include "compute/memory/memory.h"
#include "compute/memory/transfer.h"

namespace rocproxy::sim::compute {
namespace {

// The values of Instruction::variant.
enum Addressing : u8 { kFlatAddress, kGlobalAddress, kGlobalOffset, kScratchOffset };

Addresses addresses_of(const Wave& wave, const Instruction* at, u32* room) {
  const u32* low = wave.rows_of(at->sources[0], room);
  const auto bias = static_cast<u64>(i64{at->immediate});
  if (at->variant <= kGlobalAddress) return {low, low + kLanes, bias, at->variant == kFlatAddress};
  if (at->variant == kGlobalOffset) {
    return {low, kZeros.row(), wave.read64(at->sources[2]) + bias, false};
  }
  const u32 base = wave.read32(at->sources[2]) + at->immediate;
  for_all_lanes([=](size_t lane) { room[lane] = low[lane] + base; });
  return {room, kZeros.row(), kScratchAperture, true};
}

const Instruction* flat_load(Wave& wave, const Instruction* at) {
  Rows<2> room;
  const Addresses from = addresses_of(wave, at, room.row());
  const Mask lanes = wave.exec();
  const u64 first = from.of(first_lane(lanes));
  Packed data;
  load(wave, from, lanes, at->transfer.bytes, at->coherent, data.row());
  unpack_to_registers(wave, at->destination, at->transfer, data.row(), lanes);
  return after_load(wave, at, first, data.row(), words_for(at->transfer.bytes), lanes);
}

const Instruction* flat_store(Wave& wave, const Instruction* at) {
  Rows<2> room;
  Packed data;
  store(wave, addresses_of(wave, at, room.row()), wave.exec(), at->transfer.bytes,
        pack_from_registers(wave, at->sources[1].index, at->transfer, data.row()));
  return at + 1;
}

const Instruction* flat_atomic(Wave& wave, const Instruction* at) {
  Rows<2> room;
  const size_t data = at->sources[1].index;
  return run_atomic(wave, at, addresses_of(wave, at, room.row()), wave.exec(), data,
                    data + words_for(at->transfer.bytes));
}

Addressing addressing_of(const Decoded& decoded) {
  if (decoded.encoding == Encoding::kFlat) return kFlatAddress;
  if (decoded.encoding == Encoding::kScratch) return kScratchOffset;
  return decoded.sources[2] == code::kNone ? kGlobalAddress : kGlobalOffset;
}

}  // namespace

bool prepare_flat(const Decoded& decoded, Instruction& made) {
  if (decoded.memory.to_lds) return false;
  std::string_view name = decoded.name.substr(decoded.name.find('_') + 1);
  made.kind = InstructionClass::kVectorMemory;
  made.variant = addressing_of(decoded);
  made.coherent = decoded.memory.glc;
  made.immediate = decoded.immediate;
  made.destination = row_of(decoded.destination);
  for (size_t k = 0; k < made.sources.size(); ++k) {
    made.sources[k] = register_operand(decoded.sources[k], Type::kB32);
  }
  if (take_prefix(name, "atomic_")) {
    made.run = flat_atomic;
    return choose_memory_atomic(name, made);
  }
  made.run = name.starts_with("load_") ? flat_load : flat_store;
  const Transfer* transfer = find_transfer(name.substr(name.find('_') + 1));
  if (transfer != nullptr) made.transfer = *transfer;
  return transfer != nullptr;
}

}  // namespace rocproxy::sim::compute
