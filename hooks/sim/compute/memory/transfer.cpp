#include "compute/memory/transfer.h"

#include <algorithm>
#include <utility>

#include "compute/vector/operation.h"

namespace rocproxy::sim::compute {
namespace {

using Half = Transfer::Half;

constexpr Named<Transfer> kTransfers[]{
    {"dword", {4}},
    {"dwordx2", {8}},
    {"dwordx3", {12}},
    {"dwordx4", {16}},
    {"byte", {1}},
    {"ubyte", {1}},
    {"sbyte", {1, true}},
    {"short", {2}},
    {"ushort", {2}},
    {"sshort", {2, true}},
    {"ubyte_d16", {1, false, Half::kLow}},
    {"sbyte_d16", {1, true, Half::kLow}},
    {"short_d16", {2, false, Half::kLow}},
    {"byte_d16_hi", {1, false, Half::kHigh}},
    {"ubyte_d16_hi", {1, false, Half::kHigh}},
    {"sbyte_d16_hi", {1, true, Half::kHigh}},
    {"short_d16_hi", {2, false, Half::kHigh}},
};

template <size_t kWords>
void to_rows(u32* rows, const u32* packed) {
  for_all_lanes([=](size_t lane) {
#pragma GCC unroll 4
    for (size_t k = 0; k < kWords; ++k) rows[k * kLanes + lane] = packed[lane * kWords + k];
  });
}

template <size_t kWords>
void from_rows(u32* packed, const u32* rows) {
  for_all_lanes([=](size_t lane) {
#pragma GCC unroll 4
    for (size_t k = 0; k < kWords; ++k) packed[lane * kWords + k] = rows[k * kLanes + lane];
  });
}

// With SRAM ECC, a load into one half of a register clears the other. rocBLAS relies on that.
void extend_narrow(u32* row, const u32* packed, Transfer transfer) {
  const u32 unused = transfer.is_signed ? 32 - 8 * transfer.bytes : 0;
  const u32 shift = transfer.half == Half::kHigh ? 16 : 0;
  const u32 filled = transfer.half == Half::kLow ? 0xffff : ~0U;
  for_all_lanes([=](size_t lane) {
    const auto value = static_cast<u32>(static_cast<i32>(packed[lane] << unused) >> unused);
    row[lane] = value << shift & filled;
  });
}

u64 digest_of(const u32* packed, size_t words, Mask lanes) {
  // Without the product, 64 equal values would cancel out, whatever they are.
  constexpr u64 kGoldenRatio = 0x9e3779b97f4a7c15;
  u64 digest = lanes;
  for_each_lane(lanes, [&](size_t lane) {
    for (size_t k = 0; k < words; ++k) {
      digest = std::rotl(digest, 7) * kGoldenRatio + packed[lane * words + k];
    }
  });
  return digest;
}

}  // namespace

const Transfer* find_transfer(std::string_view name) { return find_named(kTransfers, name); }

void unpack_to_registers(Wave& wave, size_t destination, Transfer transfer, const u32* packed,
                         Mask lanes) {
  if (transfer.bytes == 4) return wave.write_rows(destination, packed, 1, lanes);
  Packed room;
  u32* rows = lanes == kAllLanes ? wave.row(destination) : room.row();
  if (transfer.bytes < 4) {
    extend_narrow(rows, packed, transfer);
  } else {
    constexpr std::array kToRows{to_rows<2>, to_rows<3>, to_rows<4>};
    kToRows[transfer.bytes / 4 - 2](rows, packed);
  }
  if (lanes != kAllLanes) wave.write_rows(destination, rows, words_for(transfer.bytes), lanes);
}

const u32* pack_from_registers(const Wave& wave, size_t source, Transfer transfer, u32* room) {
  const u32* rows = wave.row(source);
  if (transfer.half == Half::kHigh) {
    for_all_lanes([=](size_t lane) { room[lane] = rows[lane] >> 16; });
    return room;
  }
  if (transfer.bytes <= 4) return rows;
  constexpr std::array kFromRows{from_rows<2>, from_rows<3>, from_rows<4>};
  kFromRows[transfer.bytes / 4 - 2](room, rows);
  return room;
}

const Instruction* watch_read(Wave& wave, const Instruction* at, u64 address, const u32* packed,
                              size_t words, Mask lanes, u64 own_stores) {
  // A wave's scratch memory is changed by no other wave.
  if (lanes == 0 || address >> 32 << 32 == kScratchAperture) return at + 1;
  const Watch::Read read{at->pc, address, digest_of(packed, words, lanes), at->coherent,
                         own_stores};
  const auto finding = wave.watch.observe(read, wave.tally);
  wave.turn.polled |= at->coherent;
  if (at->coherent && std::exchange(wave.has_interrupted, false)) wave.answer_address = address;
  if (finding == Watch::Finding::kNew) {
    if (wave.suspicion != 0) --wave.suspicion;
    return at + 1;
  }
  if (finding == Watch::Finding::kChanged) {
    wave.turn.saw_change = true;
    wave.retry = {};
    return at + 1;
  }
  wave.turn.retried = true;
  // A loop may also reload pointers and flags of lesser interest. The first coherent read is kept,
  // for as long as it recurs.
  constexpr unsigned kMostReadsInLoop = 16;
  Wave::Retry& kept = wave.retry;
  kept.others = kept.pc == at->pc && kept.address == address ? 0 : kept.others + 1;
  if (kept.pc == 0 || (at->coherent && !kept.is_coherent) || kept.others > kMostReadsInLoop) {
    const size_t lane = first_lane(lanes);
    const u32* value = packed + lane * words;
    kept = {at->pc, address, join(value[0], words > 1 ? value[1] : 0), lane, at->coherent};
  }
  return wave.yield(at + 1);
}

const Instruction* run_atomic(Wave& wave, const Instruction* at, const Addresses& addresses,
                              Mask lanes, size_t data, size_t more) {
  const size_t bytes = at->transfer.bytes;
  const size_t words = words_for(bytes);
  const auto value = [&](size_t row, size_t lane) {
    return words == 1 ? Lane<u32>::get(wave.row(row), lane) : Lane<u64>::get(wave.row(row), lane);
  };
  const u64 address = addresses.of(first_lane(lanes));
  const u64 stores_before = wave.watch.stores();
  Packed old;
  std::fill_n(old.row(), words * kLanes, 0);
  for_each_lane(lanes, [&](size_t lane) {
    const u64 found = update(wave, addresses.of(lane), bytes, lane, at->combine, value(data, lane),
                             value(more, lane));
    old.row()[lane * words + words - 1] = found >> 32;
    old.row()[lane * words] = found;
  });
  if (!at->coherent) {
    wave.watch.note_access(address);
    return at + 1;
  }
  unpack_to_registers(wave, at->destination, at->transfer, old.row(), wave.exec());
  return watch_read(wave, at, address, old.row(), words, lanes,
                    wave.watch.stores() - stores_before);
}

}  // namespace rocproxy::sim::compute
