// The scalar memory instructions, and the clocks. Their sources are the base and an offset.

#include <algorithm>

#include "compute/memory/atomics.h"
#include "compute/memory/descriptor.h"
#include "compute/memory/memory.h"
#include "compute/memory/transfer.h"

namespace rocproxy::sim::compute {
namespace {

// The shader clock runs at 1.7 GHz, and the other at 100 MHz.
constexpr u64 kCyclesPerTick = 17;

// An address, and how many of the instruction's bytes are inside the buffer, if there is one.
struct ScalarAccess {
  u64 address;
  size_t bytes;
};

ScalarAccess scalar_access(const Wave& wave, const Instruction* at) {
  const u64 offset = (u64{wave.read32(at->sources[1])} + at->immediate) & ~u64{3};
  if (at->variant == 0) {
    return {(wave.read64(at->sources[0]) & ~u64{3}) + offset, at->transfer.bytes};
  }
  const BufferDescriptor descriptor(wave, at->sources[0].index);
  const u64 size = u64{descriptor.records} * std::max(descriptor.stride, 1U);
  return {(descriptor.base & ~u64{3}) + offset,
          std::min<u64>(at->transfer.bytes, (size - std::min(size, offset)) & ~u64{3})};
}

const Instruction* scalar_load(Wave& wave, const Instruction* at) {
  const auto [address, bytes] = scalar_access(wave, at);
  if (at->coherent) wave.core->require_order();
  u32* to = &wave.scalars[at->destination];
  if (bytes != at->transfer.bytes) std::memset(to, 0, at->transfer.bytes);
  load_bytes(wave, address, bytes, kLanes, to);
  if (wave.grid->is_argument(address)) return at + 1;
  wave.tally.bytes_read += bytes;
  count_peers_in(wave, address, bytes);
  return after_load(wave, at, address, to, words_for(at->transfer.bytes), only_lane(0));
}

const Instruction* scalar_store(Wave& wave, const Instruction* at) {
  const auto [address, bytes] = scalar_access(wave, at);
  for (size_t done = 0; done < bytes; done += 4) {
    store(wave, {kZeros.row(), kZeros.row(), address + done, false}, only_lane(0), 4,
          &wave.scalars[at->destination + done / 4]);
  }
  return at + 1;
}

const Instruction* scalar_atomic(Wave& wave, const Instruction* at) {
  const auto [address, bytes] = scalar_access(wave, at);
  if (bytes != at->transfer.bytes) return at + 1;
  const u64 stores_before = wave.watch.stores();
  const u64 old = update(wave, address, bytes, kLanes, at->combine, wave.pair(at->destination),
                         wave.pair(at->destination + bytes / 4));
  if (!at->coherent) return at + 1;
  std::memcpy(&wave.scalars[at->destination], &old, bytes);
  return watch_read(wave, at, address, &wave.scalars[at->destination], bytes / 4, only_lane(0),
                    wave.watch.stores() - stores_before);
}

// A loop that only reads the clock is a wait, though not one for anybody else.
template <u64 kFactor>
const Instruction* read_clock(Wave& wave, const Instruction* at) {
  wave.core->require_order();
  wave.set_pair(at->destination, wave.core->environment().clock() * kFactor);
  const u64 always_new = wave.watch.executed(wave.tally);
  const Watch::Read read{
      .pc = at->pc, .address = at->pc, .digest = always_new, .is_coherent = true};
  const bool is_retry = wave.watch.observe(read, wave.tally) != Watch::Finding::kNew;
  return is_retry ? wave.yield(at + 1) : at + 1;
}

constexpr Named<u8> kScalarSizes[]{
    {"dword", 4}, {"dwordx2", 8}, {"dwordx4", 16}, {"dwordx8", 32}, {"dwordx16", 64}};

}  // namespace

bool prepare_scalar_memory(const Decoded& decoded, Instruction& made) {
  std::string_view name = decoded.name.substr(2);
  made.kind = InstructionClass::kScalarMemory;
  made.destination = decoded.destination;
  if (name.starts_with("dcache_") || name.starts_with("atc_probe")) made.run = do_nothing;
  if (name == "memtime") made.run = read_clock<kCyclesPerTick>;
  if (name == "memrealtime") made.run = read_clock<1>;
  if (made.run != nullptr) return true;

  made.variant = take_prefix(name, "buffer_") ? 1 : 0;
  made.coherent = decoded.memory.glc;
  made.immediate = decoded.immediate;
  made.sources[0] = register_operand(decoded.sources[0], Type::kB64);
  made.sources[1] = register_operand(decoded.sources[1], Type::kB32);
  if (take_prefix(name, "atomic_")) {
    made.run = scalar_atomic;
    return choose_memory_atomic(name, made);
  }
  const bool loads = take_prefix(name, "load_");
  const u8* bytes = loads || take_prefix(name, "store_") ? find_named(kScalarSizes, name) : nullptr;
  if (bytes == nullptr) return false;
  made.run = loads ? scalar_load : scalar_store;
  made.transfer = {*bytes};
  return true;
}

}  // namespace rocproxy::sim::compute
