#include "compute/memory/spaces.h"

#include <algorithm>
#include <atomic>

namespace rocproxy::sim::compute {
namespace {

using Kind = Fault::Kind;

// One lane's value is moved by one host instruction, so a flag and its data in 8 or 16 bytes stay
// together for a reader on the host.
template <size_t kBytes>
void gather(u32* packed, const std::byte* base, const u32* offsets, u32 last, Mask lanes) {
  if (kBytes == 4 && lanes == kAllLanes) return gather_words(packed, base, offsets, last);
  const auto one = [=](size_t lane) {
    std::array<u32, words_for(kBytes)> value{};
    std::memcpy(value.data(), base + offsets[lane], kBytes);
    std::memcpy(packed + lane * value.size(), value.data(), sizeof value);
  };
  if (lanes != kAllLanes) return for_each_lane(lanes, one);
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; ++lane) one(lane);
}

template <size_t kBytes>
void scatter(const u32* packed, std::byte* base, const u32* offsets, Mask lanes) {
  const auto one = [=](size_t lane) {
    std::memcpy(base + offsets[lane], packed + lane * words_for(kBytes), kBytes);
  };
  if (lanes != kAllLanes) return for_each_lane(lanes, one);
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; ++lane) one(lane);
}

constexpr size_t size_rank(size_t bytes) { return bytes < 4 ? bytes - 1 : bytes / 4 + 1; }
constexpr std::array kGathers{gather<1>, gather<2>, gather<4>, gather<8>, gather<12>, gather<16>};
constexpr std::array kScatters{scatter<1>, scatter<2>,  scatter<4>,
                               scatter<8>, scatter<12>, scatter<16>};

std::byte* bytes_of(u32* packed, size_t lane, size_t bytes) {
  return reinterpret_cast<std::byte*>(packed + lane * words_for(bytes));
}
const std::byte* bytes_of(const u32* packed, size_t lane, size_t bytes) {
  return reinterpret_cast<const std::byte*>(packed + lane * words_for(bytes));
}

// Up to 4 GiB of addresses, in which an access may start at the offsets up to `last`.
struct Window {
  u64 base;
  u32 last;
  std::byte* host;
};

// Sets the offsets of all lanes in a window, and returns the lanes that are inside it.
Mask locate(const Addresses& addresses, const Window& window, u32* offsets) {
  const u64 base = window.base - addresses.bias;
  const auto base_low = static_cast<u32>(base);
  const auto base_high = static_cast<u32>(base >> 32);
  const u32* low = addresses.low;
  const u32* high = addresses.high;
  const u32 last = window.last;
  Rows<1> room;
  u32* inside = room.row();
  for_all_lanes([=](size_t lane) {
    const u32 offset = low[lane] - base_low;
    const u32 above = high[lane] - base_high - (low[lane] < base_low ? 1 : 0);
    offsets[lane] = offset;
    inside[lane] = ((above == 0) & (offset <= last)) ? ~0U : 0;
  });
  return top_bits(inside);
}

const Region& mapped(Wave& wave, u64 address, Kind access, size_t lane) {
  const Region& region = wave.core->region_at(address);
  if (region.size == 0 || (access == Kind::kWrite && !region.writable)) {
    throw Stop{access, address, lane};
  }
  return region;
}

// Calls `use` with each contiguous piece of a range: its host address, its offset and its size.
template <class Use>
void for_each_piece(Wave& wave, u64 address, size_t bytes, Kind access, size_t lane, Use use) {
  for (size_t done = 0; done < bytes;) {
    const Region& region = mapped(wave, address + done, access, lane);
    const u64 offset = address + done - region.address;
    const size_t size = std::min<u64>(bytes - done, region.size - offset);
    use(region.host + offset, done, size);
    done += size;
  }
}

void count_peer(Wave& wave, const Region& region, Kind access, u64 bytes) {
  const u64 instruction = wave.watch.executed(wave.tally);
  access == Kind::kRead ? wave.tally.peers.add_read(region.owner, instruction, bytes)
                        : wave.tally.peers.add_write(region.owner, instruction, bytes);
}

// For a range that is mapped, and may span regions.
void count_peers(Wave& wave, u64 address, size_t bytes, Kind access) {
  while (bytes != 0) {
    const Region& region = wave.core->region_at(address);
    const size_t size = std::min<u64>(bytes, region.address + region.size - address);
    if (wave.grid->is_peers(region)) count_peer(wave, region, access, size);
    address += size;
    bytes -= size;
  }
}

// Scratch memory can be large and mostly unused, so it is cleared only as far as the wave reaches.
void clear_scratch_up_to(Wave& wave, size_t end) {
  const size_t rows = words_for(end);
  if (rows <= wave.cleared_scratch_rows) return;
  std::fill(wave.scratch + wave.cleared_scratch_rows * kLanes, wave.scratch + rows * kLanes, 0);
  wave.cleared_scratch_rows = rows;
}

// A work-item's scratch words are a row apart. Calls `use` as `for_each_piece` does.
template <class Use>
void for_each_scratch_piece(Wave& wave, u32 offset, size_t bytes, size_t lane, Use use) {
  if (u64{offset} + bytes > wave.grid->scratch_bytes) throw Stop{Kind::kScratch, offset, lane};
  clear_scratch_up_to(wave, offset + bytes);
  for (size_t done = 0; done < bytes;) {
    const size_t at = offset + done;
    auto* word = reinterpret_cast<std::byte*>(wave.scratch + at / 4 * kLanes + lane);
    if (at % 4 == 0 && bytes - done >= 4) {
      use(word, done, std::integral_constant<size_t, 4>{});
      done += 4;
    } else {
      use(word + at % 4, done++, std::integral_constant<size_t, 1>{});
    }
  }
}

// The row of scratch that all lanes mean, as in a spill; otherwise null.
u32* scratch_row(Wave& wave, const u32* offsets, Mask lanes, size_t bytes) {
  const u32 first = offsets[first_lane(lanes)];
  if (bytes != 4 || first % 4 != 0 || first >= wave.grid->scratch_bytes) return nullptr;
  clear_scratch_up_to(wave, first + bytes);
  Rows<1> differs;
  for_all_lanes([&](size_t lane) { differs.row()[lane] = offsets[lane] != first ? ~0U : 0; });
  return (top_bits(differs.row()) & lanes) == 0 ? wave.scratch + first / 4 * kLanes : nullptr;
}

// A load, in each of the places that its lanes may point to.
struct Loading {
  static constexpr Kind kAccess = Kind::kRead;

  void in_lds(const u32* offsets, Mask lanes) const {
    load_lds(wave, offsets, 0, lanes, bytes, packed);
  }

  void in_scratch(const u32* offsets, Mask lanes) const {
    if (const u32* row = scratch_row(wave, offsets, lanes, bytes)) {
      return copy_lanes(packed, row, lanes);
    }
    for_each_lane(lanes, [&](size_t lane) {
      packed[lane * words_for(bytes)] = 0;
      for_each_scratch_piece(wave, offsets[lane], bytes, lane,
                             [&](std::byte* from, size_t at, auto size) {
                               std::memcpy(bytes_of(packed, lane, bytes) + at, from, size);
                             });
    });
  }

  void in_window(const Window& window, const u32* offsets, Mask lanes) const {
    count(window.base + offsets[first_lane(lanes)], lanes);
    kGathers[size_rank(bytes)](packed, window.host, offsets, window.last, lanes);
    StoreBuffer* held = wave.core->held_stores;
    if (held == nullptr || !held->may_overlap(window.host, window.host + window.last + bytes)) {
      return;
    }
    Rows<1> room;
    u32* active = room.row();
    broadcast(active, offsets[first_lane(lanes)]);
    copy_lanes(active, offsets, lanes);
    u32 least = UINT32_MAX;
    u32 most = 0;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      least = active[lane] < least ? active[lane] : least;
      most = active[lane] > most ? active[lane] : most;
    }
    if (!held->may_overlap(window.host + least, window.host + most + bytes)) return;
    for_each_lane(lanes, [&](size_t lane) {
      held->overlay(window.host + offsets[lane], bytes_of(packed, lane, bytes), bytes);
    });
  }

  void across_regions(u64 address, size_t lane) const {
    wave.core->require_order();
    count(address, only_lane(lane));
    packed[lane * words_for(bytes)] = 0;
    load_bytes(wave, address, bytes, lane, bytes_of(packed, lane, bytes));
  }

  void count(u64 address, Mask lanes) const {
    if (coherent) wave.core->require_order();
    if (!wave.grid->is_argument(address)) wave.tally.bytes_read += bytes * std::popcount(lanes);
  }

  Wave& wave;
  size_t bytes;
  bool coherent;
  u32* packed;
};

struct Storing {
  static constexpr Kind kAccess = Kind::kWrite;

  void in_lds(const u32* offsets, Mask lanes) const {
    store_lds(wave, offsets, 0, lanes, bytes, packed);
  }

  void in_scratch(const u32* offsets, Mask lanes) const {
    if (u32* row = scratch_row(wave, offsets, lanes, bytes)) return copy_lanes(row, packed, lanes);
    for_each_lane(lanes, [&](size_t lane) {
      for_each_scratch_piece(wave, offsets[lane], bytes, lane,
                             [&](std::byte* to, size_t at, auto size) {
                               std::memcpy(to, bytes_of(packed, lane, bytes) + at, size);
                             });
    });
  }

  void in_window(const Window& window, const u32* offsets, Mask lanes) const {
    count(window.base + offsets[first_lane(lanes)], lanes);
    StoreBuffer* held = wave.core->held_stores;
    if (held == nullptr) return kScatters[size_rank(bytes)](packed, window.host, offsets, lanes);
    // Lanes that follow each other in memory go into the buffer together.
    while (lanes != 0) {
      const size_t first = first_lane(lanes);
      const size_t limit = bytes < 4 ? first + 1 : first + std::countr_one(lanes >> first);
      size_t end = first + 1;
      while (end < limit && offsets[end] == offsets[end - 1] + bytes) ++end;
      held->write(window.host + offsets[first], bytes_of(packed, first, bytes),
                  (end - first) * bytes);
      lanes &= kAllLanes << (end - 1) << 1;
    }
  }

  void across_regions(u64 address, size_t lane) const {
    wave.core->require_order();
    count(address, only_lane(lane));
    for_each_piece(wave, address, bytes, kAccess, lane, [&](std::byte* to, size_t at, size_t size) {
      std::memcpy(to, bytes_of(packed, lane, bytes) + at, size);
    });
  }

  void count(u64 address, Mask lanes) const {
    wave.watch.note_store(address);
    wave.tally.bytes_written += bytes * std::popcount(lanes);
  }

  Wave& wave;
  size_t bytes;
  const u32* packed;
};

// Serves the lanes window by window. Nearly always, one window has them all.
template <class Access>
void route(const Access& access, const Addresses& addresses, Mask lanes) {
  constexpr u64 kReach = u64{1} << 31;
  Rows<1> room;
  u32* offsets = room.row();
  while (lanes != 0) {
    const size_t lane = first_lane(lanes);
    const u64 address = addresses.of(lane);
    const u64 aperture = addresses.may_be_local ? address >> 32 << 32 : 0;
    Mask served = only_lane(lane);
    if (aperture == kLdsAperture || aperture == kScratchAperture) {
      served = locate(addresses, {aperture, UINT32_MAX, nullptr}, offsets) & lanes;
      aperture == kLdsAperture ? access.in_lds(offsets, served)
                               : access.in_scratch(offsets, served);
    } else if (const Region& region = mapped(access.wave, address, Access::kAccess, lane);
               region.address + region.size - address < access.bytes) {
      access.across_regions(address, lane);
      count_peers(access.wave, address, access.bytes, Access::kAccess);
    } else {
      const u64 base = address - std::min(address - region.address, kReach);
      const u64 last =
          std::min<u64>(region.address + region.size - access.bytes - base, UINT32_MAX);
      const Window window{base, static_cast<u32>(last), region.host + (base - region.address)};
      served = locate(addresses, window, offsets) & lanes;
      if (access.wave.grid->is_peers(region)) [[unlikely]] {
        count_peer(access.wave, region, Access::kAccess, access.bytes * std::popcount(served));
      }
      access.in_window(window, offsets, served);
    }
    lanes &= ~served;
  }
}

// Sets the lanes' offsets in LDS, and returns the lanes that are inside it.
Mask locate_in_lds(const Wave& wave, const u32* addresses, u32 bias, size_t bytes, u32* offsets) {
  if (wave.lds.size() < bytes) return 0;
  const auto last = static_cast<u32>(wave.lds.size() - bytes);
  Rows<1> room;
  u32* inside = room.row();
  for_all_lanes([=](size_t lane) {
    offsets[lane] = addresses[lane] + bias;
    inside[lane] = offsets[lane] <= last ? ~0U : 0;
  });
  return top_bits(inside);
}

template <class T>
u64 update_word(Wave& wave, u64 address, std::byte* host, Combine combine, u64 data, u64 more) {
  const std::atomic_ref word(*reinterpret_cast<T*>(host));
  // Sequentially consistent: the host, another GPU or another process may share the word.
  T old = word.load();
  while (true) {
    const auto wanted = static_cast<T>(combine(old, data, more));
    if (wanted == old) return old;
    if (word.compare_exchange_weak(old, wanted)) break;
  }
  wave.watch.note_store(address);
  return old;
}

template <class T>
u64 update_lds(Wave& wave, u32 offset, Combine combine, u64 data, u64 more) {
  if (u64{offset} + sizeof(T) > wave.lds.size()) return 0;
  T old = 0;
  std::memcpy(&old, &wave.lds[offset], sizeof old);
  const auto wanted = static_cast<T>(combine(old, data, more));
  std::memcpy(&wave.lds[offset], &wanted, sizeof wanted);
  if (wanted != old) wave.watch.note_store(kLdsAperture + offset);
  return old;
}

}  // namespace

void load(Wave& wave, const Addresses& from, Mask lanes, size_t bytes, bool coherent, u32* packed) {
  route(Loading{wave, bytes, coherent, packed}, from, lanes);
}

void store(Wave& wave, const Addresses& to, Mask lanes, size_t bytes, const u32* packed) {
  wave.watch.note_access(to.of(first_lane(lanes)));
  route(Storing{wave, bytes, packed}, to, lanes);
}

void load_lds(Wave& wave, const u32* offsets, u32 bias, Mask lanes, size_t bytes, u32* packed) {
  Rows<1> at;
  const Mask inside = locate_in_lds(wave, offsets, bias, bytes, at.row());
  kGathers[size_rank(bytes)](packed, wave.lds.data(), at.row(), wave.lds.size() - bytes,
                             lanes & inside);
  for_each_lane(lanes & ~inside, [&](size_t lane) {
    std::fill_n(packed + lane * words_for(bytes), words_for(bytes), 0);
  });
}

void store_lds(Wave& wave, const u32* offsets, u32 bias, Mask lanes, size_t bytes,
               const u32* packed) {
  if (lanes == 0) return;
  const u64 address = kLdsAperture + (offsets[first_lane(lanes)] + bias);
  wave.watch.note_access(address);
  wave.watch.note_store(address);
  Rows<1> at;
  lanes &= locate_in_lds(wave, offsets, bias, bytes, at.row());
  kScatters[size_rank(bytes)](packed, wave.lds.data(), at.row(), lanes);
}

void load_bytes(Wave& wave, u64 address, size_t bytes, size_t lane, void* to) {
  for_each_piece(wave, address, bytes, Kind::kRead, lane,
                 [to](std::byte* from, size_t at, size_t size) {
                   std::memcpy(static_cast<std::byte*>(to) + at, from, size);
                 });
}

void count_peers_in(Wave& wave, u64 address, size_t bytes) {
  count_peers(wave, address, bytes, Kind::kRead);
}

u64 update(Wave& wave, u64 address, size_t bytes, size_t lane, Combine combine, u64 data,
           u64 more) {
  if (address >> 32 << 32 == kLdsAperture) {
    return (bytes == 4 ? update_lds<u32> : update_lds<u64>)(wave, address, combine, data, more);
  }
  wave.core->require_order();
  const Region& region = mapped(wave, address, Kind::kWrite, lane);
  const u64 offset = address - region.address;
  if (address % bytes != 0 || region.size - offset < bytes) {
    throw Stop{Kind::kMisaligned, address, lane};
  }
  wave.tally.bytes_read += bytes;
  wave.tally.bytes_written += bytes;
  if (wave.grid->is_peers(region)) wave.tally.peers.add_atomic(region.owner, bytes);
  return (bytes == 4 ? update_word<u32> : update_word<u64>)(wave, address, region.host + offset,
                                                            combine, data, more);
}

}  // namespace rocproxy::sim::compute
