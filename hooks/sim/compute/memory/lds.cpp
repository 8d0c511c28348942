// The instructions that read and write LDS. Their sources are the address and two rows of data.

#include <string>

#include "compute/memory/atomics.h"
#include "compute/memory/memory.h"
#include "compute/memory/transfer.h"

namespace rocproxy::sim::compute {
namespace {

const Instruction* lds_read(Wave& wave, const Instruction* at) {
  const u32* offsets = wave.row(at->sources[0].index);
  const Mask lanes = wave.exec();
  const u64 first = kLdsAperture + (offsets[first_lane(lanes)] + at->immediate);
  Packed data;
  load_lds(wave, offsets, at->immediate, lanes, at->transfer.bytes, data.row());
  unpack_to_registers(wave, at->destination, at->transfer, data.row(), lanes);
  return after_load(wave, at, first, data.row(), words_for(at->transfer.bytes), lanes);
}

const Instruction* lds_write(Wave& wave, const Instruction* at) {
  Packed data;
  store_lds(wave, wave.row(at->sources[0].index), at->immediate, wave.exec(), at->transfer.bytes,
            pack_from_registers(wave, at->sources[1].index, at->transfer, data.row()));
  return at + 1;
}

// These have two offsets, in units of `variant` elements.
template <bool kReads, bool kWrites>
const Instruction* lds_pair(Wave& wave, const Instruction* at) {
  const u32* offsets = wave.row(at->sources[0].index);
  const Mask lanes = wave.exec();
  const size_t bytes = at->transfer.bytes;
  const auto bias = [&](size_t k) -> u32 {
    return bytes * at->variant * field(at->immediate, 8 * k, 8);
  };
  wave.watch.note_access(kLdsAperture + offsets[first_lane(lanes)]);
  std::array<Rows<2>, 2> old;
  for (size_t k = 0; kReads && k < 2; ++k) {
    load_lds(wave, offsets, bias(k), lanes, bytes, old[k].row());
  }
  for (size_t k = 0; kWrites && k < 2; ++k) {
    Rows<2> data;
    store_lds(wave, offsets, bias(k), lanes, bytes,
              pack_from_registers(wave, at->sources[1 + k].index, at->transfer, data.row()));
  }
  for (size_t k = 0; kReads && k < 2; ++k) {
    unpack_to_registers(wave, at->destination + k * words_for(bytes), at->transfer, old[k].row(),
                        lanes);
  }
  return at + 1;
}

// Each lane has the word of its own number, from M0 on.
template <bool kReads>
const Instruction* lds_by_lane(Wave& wave, const Instruction* at) {
  Rows<2> room;
  u32* offsets = room.row(0);
  for_all_lanes([=](size_t lane) { offsets[lane] = 4 * lane; });
  const u32 bias = field(wave.scalars[code::kM0], 0, 16) + at->immediate;
  if (kReads) {
    load_lds(wave, offsets, bias, wave.exec(), 4, room.row(1));
    wave.write_rows(at->destination, room.row(1), 1, wave.exec());
  } else {
    store_lds(wave, offsets, bias, wave.exec(), 4, wave.row(at->sources[1].index));
  }
  return at + 1;
}

const Instruction* lds_atomic(Wave& wave, const Instruction* at) {
  const u32* addresses = wave.row(at->sources[0].index);
  Rows<1> offsets;
  for_all_lanes([&](size_t lane) { offsets.row()[lane] = addresses[lane] + at->immediate; });
  return run_atomic(wave, at, {offsets.row(), kZeros.row(), kLdsAperture, true}, wave.exec(),
                    at->sources[1].index, at->sources[2].index);
}

// Moves a counter by the number of active lanes, all of which get its old value.
template <int kSign>
const Instruction* lds_count_lanes(Wave& wave, const Instruction* at) {
  const u32 offset = field(wave.scalars[code::kM0], 0, 16) + at->immediate;
  const Combine add = [](u64 old, u64 data, u64 /*more*/) { return old + data; };
  Rows<1> old;
  broadcast(old.row(), update(wave, kLdsAperture + offset, 4, 0, add,
                              i64{kSign} * std::popcount(wave.exec()), 0));
  wave.write_rows(at->destination, old.row(), 1, wave.exec());
  return at + 1;
}

struct LdsOperation {
  Handler run;
  Transfer transfer{4};
  u8 unit = 1;
};

constexpr auto kLowHalf = Transfer::Half::kLow;
constexpr auto kHighHalf = Transfer::Half::kHigh;

constexpr Named<LdsOperation> kLdsOperations[]{
    {"read_b32", {lds_read}},
    {"read_b64", {lds_read, {8}}},
    {"read_b96", {lds_read, {12}}},
    {"read_b128", {lds_read, {16}}},
    {"read_u8", {lds_read, {1}}},
    {"read_i8", {lds_read, {1, true}}},
    {"read_u16", {lds_read, {2}}},
    {"read_i16", {lds_read, {2, true}}},
    {"read_u8_d16", {lds_read, {1, false, kLowHalf}}},
    {"read_i8_d16", {lds_read, {1, true, kLowHalf}}},
    {"read_u16_d16", {lds_read, {2, false, kLowHalf}}},
    {"read_u8_d16_hi", {lds_read, {1, false, kHighHalf}}},
    {"read_i8_d16_hi", {lds_read, {1, true, kHighHalf}}},
    {"read_u16_d16_hi", {lds_read, {2, false, kHighHalf}}},
    {"write_b8", {lds_write, {1}}},
    {"write_b16", {lds_write, {2}}},
    {"write_b32", {lds_write}},
    {"write_b64", {lds_write, {8}}},
    {"write_b96", {lds_write, {12}}},
    {"write_b128", {lds_write, {16}}},
    {"write_b8_d16_hi", {lds_write, {1, false, kHighHalf}}},
    {"write_b16_d16_hi", {lds_write, {2, false, kHighHalf}}},
    {"read2_b32", {lds_pair<true, false>}},
    {"read2_b64", {lds_pair<true, false>, {8}}},
    {"read2st64_b32", {lds_pair<true, false>, {4}, 64}},
    {"read2st64_b64", {lds_pair<true, false>, {8}, 64}},
    {"write2_b32", {lds_pair<false, true>}},
    {"write2_b64", {lds_pair<false, true>, {8}}},
    {"write2st64_b32", {lds_pair<false, true>, {4}, 64}},
    {"write2st64_b64", {lds_pair<false, true>, {8}, 64}},
    {"wrxchg2_rtn_b32", {lds_pair<true, true>}},
    {"wrxchg2_rtn_b64", {lds_pair<true, true>, {8}}},
    {"wrxchg2st64_rtn_b32", {lds_pair<true, true>, {4}, 64}},
    {"wrxchg2st64_rtn_b64", {lds_pair<true, true>, {8}, 64}},
    {"read_addtid_b32", {lds_by_lane<true>}},
    {"write_addtid_b32", {lds_by_lane<false>}},
    {"append", {lds_count_lanes<1>}},
    {"consume", {lds_count_lanes<-1>}},
};

}  // namespace

bool prepare_lds(const Decoded& decoded, Instruction& made) {
  if (decoded.memory.gds) return false;
  made.kind = InstructionClass::kLds;
  made.immediate = decoded.immediate;
  made.destination = row_of(decoded.destination);
  for (size_t k = 0; k < made.sources.size(); ++k) {
    made.sources[k] = operand(decoded, k, Type::kB32);
  }
  std::string name(decoded.name.substr(3));
  if (const LdsOperation* operation = find_named(kLdsOperations, name)) {
    made.run = operation->run;
    made.transfer = operation->transfer;
    made.variant = operation->unit;
    return true;
  }
  constexpr std::string_view kReturns = "_rtn";
  const size_t mark = name.find(kReturns);
  made.coherent = mark != std::string::npos;
  if (made.coherent) name.erase(mark, kReturns.size());
  made.run = lds_atomic;
  return choose_lds_atomic(name, made);
}

}  // namespace rocproxy::sim::compute
