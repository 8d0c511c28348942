// The buffer instructions. Their sources are the address registers, the descriptor and a scalar
// offset, and their data is in the destination. Past a buffer's end, loads give zeros and stores do
// nothing. Compiled code also reaches its scratch memory through them.

#include <algorithm>
#include <atomic>

#include "compute/memory/atomics.h"
#include "compute/memory/descriptor.h"
#include "compute/memory/formats.h"
#include "compute/memory/memory.h"
#include "compute/memory/transfer.h"

namespace rocproxy::sim::compute {
namespace {

// The bits of Instruction::variant.
constexpr u8 kHasOffset = 1;
constexpr u8 kHasIndex = 2;
constexpr u8 kToLds = 4;
constexpr u8 kHasOwnFormat = 8;  // it is in `mask_destination`

// Where each lane's access goes, `skip` bytes into its element.
class BufferAccess {
 public:
  BufferAccess(const Wave& wave, const Instruction* at, u32 skip, size_t bytes)
      : descriptor(wave, at->sources[1].index) {
    const bool has_index = (at->variant & kHasIndex) != 0;
    const u32* registers = wave.row(at->sources[0].index);
    const u32* indices = has_index ? registers : kZeros.row();
    const u32* offsets =
        (at->variant & kHasOffset) != 0 ? registers + (has_index ? kLanes : 0) : kZeros.row();
    const u32 scalar_offset = wave.read32(at->sources[2]);
    const u32 constant = at->immediate + skip;
    lanes = wave.exec();
    if (descriptor.is_scratch()) {
      // The scalar parts count bytes of the whole wave.
      const u32 start = (descriptor.base - kScratchBase + scalar_offset) / kLanes + constant;
      for_all_lanes([&](size_t lane) { room_.row()[lane] = offsets[lane] + start; });
      addresses = {room_.row(), kZeros.row(), kScratchAperture, true};
    } else if (descriptor.stride == 0 && !descriptor.is_swizzled) {
      addresses = {offsets, kZeros.row(), descriptor.base + scalar_offset + constant, false};
      keep_up_to(offsets,
                 i64{descriptor.records} - scalar_offset - constant - static_cast<i64>(bytes));
    } else {
      place_records(indices, offsets, constant);
      addresses = {room_.row(0), room_.row(1), descriptor.base + scalar_offset, false};
      if (!descriptor.adds_lane()) keep_up_to(indices, i64{descriptor.records} - 1);
    }
  }
  BufferAccess(const BufferAccess&) = delete;
  BufferAccess& operator=(const BufferAccess&) = delete;

  const BufferDescriptor descriptor;
  Addresses addresses{};
  Mask lanes = 0;  // those that are active and in range

 private:
  void keep_up_to(const u32* row, i64 last) {
    Rows<1> inside;
    for_all_lanes(
        [&](size_t lane) { inside.row()[lane] = row[lane] <= static_cast<u32>(last) ? ~0U : 0; });
    lanes &= last < 0 ? 0 : top_bits(inside.row());
  }

  void place_records(const u32* indices, const u32* offsets, u32 constant) {
    const u64 together = descriptor.is_swizzled ? descriptor.index_stride() : 1;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const u64 index = u64{indices[lane]} + (descriptor.adds_lane() ? lane : 0);
      const u64 offset = u64{offsets[lane]} + constant;
      const u64 place = (index / together * descriptor.stride + offset / 4 * 4) * together +
                        index % together * 4 + offset % 4;
      room_.row(0)[lane] = place;
      room_.row(1)[lane] = place >> 32;
    }
  }

  Rows<2> room_;
};

// Each word has a range check of its own, and in a swizzled buffer a place of its own.
bool goes_word_by_word(const Wave& wave, const Instruction* at, const BufferAccess& whole) {
  if (at->transfer.bytes <= 4 || whole.descriptor.is_scratch()) return false;
  return whole.descriptor.is_swizzled ||
         (whole.lanes != wave.exec() && BufferAccess(wave, at, 0, 4).lanes != whole.lanes);
}

void load_or_zero(Wave& wave, const Instruction* at, const BufferAccess& access, size_t bytes,
                  u32* packed) {
  if (access.lanes != wave.exec()) std::fill_n(packed, words_for(bytes) * kLanes, 0);
  load(wave, access.addresses, access.lanes, bytes, at->coherent, packed);
}

const Instruction* buffer_load(Wave& wave, const Instruction* at) {
  const size_t words = words_for(at->transfer.bytes);
  const BufferAccess access(wave, at, 0, at->transfer.bytes);
  const u64 first = access.addresses.of(first_lane(access.lanes));
  Packed data;
  if (goes_word_by_word(wave, at, access)) {
    for (size_t k = 0; k < words; ++k) {
      load_or_zero(wave, at, BufferAccess(wave, at, 4 * k, 4), 4, data.row(k));
    }
    wave.write_rows(at->destination, data.row(), words, wave.exec());
    return at + 1;
  }
  load_or_zero(wave, at, access, at->transfer.bytes, data.row());
  if ((at->variant & kToLds) != 0) {
    Rows<1> offsets;
    for_all_lanes([&](size_t lane) { offsets.row()[lane] = 4 * lane; });
    store_lds(wave, offsets.row(), field(wave.scalars[code::kM0], 0, 16) + at->immediate,
              wave.exec(), 4, data.row());
  } else {
    unpack_to_registers(wave, at->destination, at->transfer, data.row(), wave.exec());
  }
  return after_load(wave, at, first, data.row(), words, access.lanes);
}

const Instruction* buffer_store(Wave& wave, const Instruction* at) {
  const BufferAccess access(wave, at, 0, at->transfer.bytes);
  if (!goes_word_by_word(wave, at, access)) {
    Packed data;
    store(wave, access.addresses, access.lanes, at->transfer.bytes,
          pack_from_registers(wave, at->destination, at->transfer, data.row()));
    return at + 1;
  }
  for (size_t k = 0; k < words_for(at->transfer.bytes); ++k) {
    const BufferAccess word(wave, at, 4 * k, 4);
    store(wave, word.addresses, word.lanes, 4, wave.row(at->destination + k));
  }
  return at + 1;
}

const Instruction* buffer_atomic(Wave& wave, const Instruction* at) {
  const BufferAccess access(wave, at, 0, at->transfer.bytes);
  return run_atomic(wave, at, access.addresses, access.lanes, at->destination,
                    at->destination + words_for(at->transfer.bytes));
}

ElementFormat format_of(const Wave& wave, const Instruction* at) {
  const BufferDescriptor descriptor(wave, at->sources[1].index);
  const auto format =
      (at->variant & kHasOwnFormat) != 0
          ? ElementFormat::of(field(at->mask_destination, 0, 4), field(at->mask_destination, 4, 3))
          : ElementFormat::of(descriptor.data_format(), descriptor.number_format());
  if (!format) throw Stop{Fault::Kind::kInstruction};
  return *format;
}

// In these two, the transfer's size is that of the registers.
const Instruction* formatted_load(Wave& wave, const Instruction* at) {
  const ElementFormat format = format_of(wave, at);
  const BufferAccess access(wave, at, 0, format.bytes());
  Packed data;
  load_or_zero(wave, at, access, format.bytes(), data.row());
  for (size_t k = 0; k < words_for(at->transfer.bytes); ++k) {
    const u32 selection =
        (at->variant & kHasOwnFormat) != 0 ? 4 + k : access.descriptor.selection(k);
    for_each_lane(wave.exec(), [&](size_t lane) {
      wave.row(at->destination + k)[lane] =
          format.read(data.row() + lane * words_for(format.bytes()), selection);
    });
  }
  return at + 1;
}

const Instruction* formatted_store(Wave& wave, const Instruction* at) {
  const ElementFormat format = format_of(wave, at);
  const BufferAccess access(wave, at, 0, format.bytes());
  Packed data{};
  for (size_t k = 0; k < words_for(at->transfer.bytes); ++k) {
    for_each_lane(access.lanes, [&](size_t lane) {
      format.write(data.row() + lane * words_for(format.bytes()), k,
                   wave.row(at->destination + k)[lane]);
    });
  }
  store(wave, access.addresses, access.lanes, format.bytes(), data.row());
  return at + 1;
}

// The cache instructions are how a fence is written, and the host may be on its other side.
const Instruction* fence(Wave& wave, const Instruction* at) {
  wave.core->require_order();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return at + 1;
}

bool prepare_formatted(const Decoded& decoded, std::string_view components, bool loads,
                       Instruction& made) {
  if (!components.starts_with('x') || decoded.memory.to_lds) return false;
  made.run = loads ? formatted_load : formatted_store;
  made.transfer = {static_cast<u8>(4 * components.size())};
  if (decoded.encoding == Encoding::kMtbuf) made.variant |= kHasOwnFormat;
  made.mask_destination = decoded.memory.data_format | decoded.memory.number_format << 4;
  return true;
}

}  // namespace

bool prepare_buffer(const Decoded& decoded, Instruction& made) {
  std::string_view name = decoded.name.substr(decoded.name.find('_') + 1);
  made.kind = InstructionClass::kVectorMemory;
  if (name.starts_with("wb") || name == "invl2") {
    made.run = fence;
    return true;
  }
  const auto& memory = decoded.memory;
  made.variant = (memory.has_offset ? kHasOffset : 0) | (memory.has_index ? kHasIndex : 0) |
                 (memory.to_lds ? kToLds : 0);
  made.coherent = memory.glc;
  made.immediate = decoded.immediate;
  made.destination = row_of(decoded.destination);
  for (size_t k = 0; k < made.sources.size(); ++k) {
    made.sources[k] = operand(decoded, k, Type::kB32);
  }
  if (take_prefix(name, "atomic_")) {
    made.run = buffer_atomic;
    return choose_memory_atomic(name, made);
  }
  const bool loads = name.starts_with("load_");
  name.remove_prefix(name.find('_') + 1);
  if (take_prefix(name, "format_")) return prepare_formatted(decoded, name, loads, made);
  const Transfer* transfer = find_transfer(name);
  if (transfer == nullptr || (memory.to_lds && (!loads || transfer->bytes > 4))) return false;
  made.run = loads ? buffer_load : buffer_store;
  made.transfer = *transfer;
  return true;
}

}  // namespace rocproxy::sim::compute
