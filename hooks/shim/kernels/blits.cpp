#include "kernels/blits.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/guest.h"
#include "base/readable.h"
#include "calls/memory.h"
#include "hsa/api.h"
#include "spool/thread_log.h"

namespace rocproxy::blits {
namespace {

using spool::Direction;
using spool::HostMemory;

struct Dispatch {  // hsa_kernel_dispatch_packet_t
  static constexpr uint8_t kType = 2;
  uint8_t type, rest_of_first_word[3];
  uint16_t workgroup[3], reserved;
  uint32_t grid[3], scratch, lds;
  uint64_t object, kernarg, correlation, completion;

  // Whether the grid is the smallest that has a work-item for each of `count` things.
  [[nodiscard]] bool fits(uint64_t count, int axis = 0) const {
    return count <= grid[axis] && grid[axis] - count < workgroup[axis];
  }
};
static_assert(sizeof(Dispatch) == sizeof(hsa::Packet));

// What a kernel's arguments say. A fill has no ends.
struct Blit {
  uint64_t bytes;
  uint64_t from = 0;
  uint64_t to = 0;
};
using Reading = std::optional<Blit>;

Reading only_if(bool agrees, const Blit& blit) { return agrees ? Reading(blit) : std::nullopt; }

// ---- The layouts, with the HIP releases that have them ----

struct CopyBytes {  // from 6.2
  uint64_t from, to, size;
  uint32_t remainder, unit;
  uint64_t end;

  [[nodiscard]] Reading read(const Dispatch& /*unused*/) const {
    return only_if(end == to + size - remainder, {size, from, to});
  }
};

struct CopyWithOffsets {  // 6.1
  uint64_t from, to, from_offset, to_offset, size;
  uint32_t remainder, unit;
  uint64_t end;

  [[nodiscard]] Reading read(const Dispatch& /*unused*/) const {
    return only_if(end == to + to_offset + size - remainder, {size, from, to});
  }
};

struct CopyWords {  // up to 6.0
  uint64_t from, to, from_offset, to_offset, words_plus_one;
  uint32_t rest;

  [[nodiscard]] Reading read(const Dispatch& dispatch) const {
    // Later layouts have larger workgroups, in which a small copy would fit by chance.
    const bool fits = dispatch.workgroup[0] == 256 && dispatch.fits(words_plus_one);
    return only_if(fits && words_plus_one != 0 && rest < 4,
                   {(words_plus_one - 1) * 4 + rest, from, to});
  }
};

struct CopyElements {
  uint64_t from, to, from_index, to_index, count;
  uint32_t element;

  [[nodiscard]] Reading read(const Dispatch& dispatch) const {
    return only_if(dispatch.fits(count) && std::has_single_bit(element),
                   {count * element, from, to});
  }
};

struct CopyBox {
  uint64_t from, to, padding[2], from_layout[4], to_layout[4];
  uint64_t width, height, depth, element;

  [[nodiscard]] Reading read(const Dispatch& dispatch) const {
    const bool fits = dispatch.fits(width) && dispatch.fits(height, 1) && dispatch.fits(depth, 2);
    return only_if(fits && std::has_single_bit(element),
                   {width * height * depth * element, from, to});
  }
};

struct FillRange {  // from 6.2
  uint64_t start, pattern;
  uint32_t length, element;
  uint64_t end;
  uint32_t stride;

  [[nodiscard]] Reading read(const Dispatch& dispatch) const {
    const bool agrees = std::has_single_bit(element) && stride == dispatch.grid[0] * length;
    return only_if(agrees && start != 0 && start <= end, {end - start});
  }
};

// Pointers to elements of 1, 2, 4... bytes, of which one is set.
template <size_t kCount>
struct TypedBuffer {
  uint64_t pointers[kCount];

  [[nodiscard]] bool is_valid() const { return std::ranges::count(pointers, 0) == kCount - 1; }
  [[nodiscard]] uint64_t address() const { return *std::ranges::max_element(pointers); }
  [[nodiscard]] uint64_t element() const {
    return uint64_t{1} << (std::ranges::max_element(pointers) - pointers);
  }
};

struct FillTypedRange {  // 6.1
  TypedBuffer<5> buffer;
  uint64_t pattern;
  uint32_t length;
  uint64_t offset, end;
  uint32_t stride;

  [[nodiscard]] Reading read(const Dispatch& dispatch) const {
    const uint64_t start = buffer.address() + offset * buffer.element();
    return only_if(buffer.is_valid() && stride == dispatch.grid[0] * length && start <= end,
                   {end - start});
  }
};

struct FillCounted {  // up to 6.0
  TypedBuffer<4> buffer;
  uint64_t pattern;
  uint32_t length;
  uint64_t offset, count;

  [[nodiscard]] Reading read(const Dispatch& dispatch) const {
    return only_if(buffer.is_valid() && pattern != 0 && dispatch.fits(count),
                   {count * length * buffer.element()});
  }
};

struct FillRows {
  TypedBuffer<4> buffer;
  uint64_t pattern;
  uint32_t length;
  uint64_t offset, width, height;

  [[nodiscard]] Reading read(const Dispatch& dispatch) const {
    return only_if(buffer.is_valid() && dispatch.fits(width) && dispatch.fits(height, 1),
                   {width * height * length * buffer.element()});
  }
};

// ---- Reading the arguments ----

template <typename Layout>
Reading read_as(const Dispatch& dispatch) {
  constexpr uint64_t kPage = 4096;
  const uint64_t last = dispatch.kernarg + sizeof(Layout) - 1;
  if (last / kPage != dispatch.kernarg / kPage && !is_readable(last)) return std::nullopt;
  // One copy, because each read of device memory crosses the bus.
  Layout layout;
  std::memcpy(&layout, reinterpret_cast<const void*>(dispatch.kernarg), sizeof layout);
  return layout.read(dispatch);
}

template <typename... Layouts>
Reading read_as_one_of(const Dispatch& dispatch) {
  Reading reading;
  static_cast<void>(is_readable(dispatch.kernarg) &&
                    ((reading = read_as<Layouts>(dispatch)) || ...));
  return reading;
}

struct Kind {
  std::string_view symbol;
  Reading (*read)(const Dispatch&);
};

constexpr Kind kKinds[] = {
    {"__amd_rocclr_copyBuffer.kd", read_as_one_of<CopyBytes, CopyWithOffsets, CopyWords>},
    {"__amd_rocclr_copyBufferAligned.kd", read_as_one_of<CopyElements>},
    {"__amd_rocclr_copyBufferRect.kd", read_as_one_of<CopyBox>},
    {"__amd_rocclr_copyBufferRectAligned.kd", read_as_one_of<CopyBox>},
    {"__amd_rocclr_fillBufferAligned.kd", read_as_one_of<FillRange, FillCounted, FillTypedRange>},
    {"__amd_rocclr_fillBufferAligned2D.kd", read_as_one_of<FillRows>},
};

// ---- The direction ----

// That of the copy call that sent the packet, if this thread is in it.
Direction direction_of_call(uint64_t tag) {
  if (tag == 0 || tag != this_thread.call) return Direction::kNone;
  const spool::Writer* writer = spool::current_writer(spool::ChunkKind::kCalls);
  const std::byte* open =
      writer != nullptr ? writer->last_uncommitted(sizeof(spool::CallRecord)) : nullptr;
  return open != nullptr ? reinterpret_cast<const spool::CallRecord*>(open)->direction
                         : Direction::kNone;
}

// Null for managed memory, and for any that the runtime does not know.
std::optional<bool> is_on_gpu(uint64_t address) {
  const HostMemory host = calls::memory::place_of(address).host;
  if (host == HostMemory::kManaged) return std::nullopt;
  if (host != HostMemory::kPageable) return host == HostMemory::kNone;
  hsa::PointerInfo info{};
  info.size = sizeof info;
  hsa::amd_pointer_info(reinterpret_cast<const void*>(address), &info, nullptr, nullptr, nullptr);
  return info.type == hsa::kLockedPointer ? std::optional(false) : std::nullopt;
}

Direction direction_of(const Blit& blit, uint64_t call) {
  if (blit.from == 0) return Direction::kNone;
  if (const Direction known = direction_of_call(call); known != Direction::kNone) return known;
  const std::optional<bool> from = is_on_gpu(blit.from);
  const std::optional<bool> to = is_on_gpu(blit.to);
  if (!from || !to) return Direction::kNone;
  return static_cast<Direction>(1 + (*from ? 2 : 0) + (*to ? 1 : 0));
}

// ---- The table ----

// A kernel's descriptor is aligned to 64 bytes. The kind counts from 1, and 0 is another kernel.
constexpr uint64_t kKindMask = 63;

// The entry of this kernel, or else the first empty one where it belongs. Null if all are taken.
std::atomic<uint64_t>* entry_of(uint64_t object) {
  constexpr size_t kEntries = std::size(detail::table);
  for (size_t step = 0; step < kEntries; ++step) {
    auto& entry = detail::table[(hash(object, detail::kTableBits) + step) % kEntries];
    const uint64_t held = entry.load(kRelaxed);
    if (held == 0 || (held & ~kKindMask) == object) return &entry;
  }
  return nullptr;
}

}  // namespace

std::atomic<uint64_t> detail::table[size_t{1} << kTableBits];

void note_kernel(uint64_t object, std::string_view symbol) noexcept {
  if (object == 0 || (object & kKindMask) != 0) return;
  const Kind* found = std::ranges::find(kKinds, symbol, &Kind::symbol);
  const uint64_t kind = found != std::end(kKinds) ? found - kKinds + 1 : 0;
  // Another thread that loads code may take the empty entry first.
  while (std::atomic<uint64_t>* entry = entry_of(object)) {
    uint64_t held = entry->load(kRelaxed);
    if (held == 0 && kind == 0) return;
    const bool is_ours = held == 0 || (held & ~kKindMask) == object;
    if (is_ours && entry->compare_exchange_strong(held, object | kind, kRelaxed)) return;
  }
}

std::optional<Moved> moved_by(const spool::PacketRecord& record) noexcept {
  const auto dispatch = std::bit_cast<Dispatch>(record.packet);
  if (dispatch.type != Dispatch::kType) return std::nullopt;
  const std::atomic<uint64_t>* entry = entry_of(dispatch.object);
  const uint64_t kind = (entry != nullptr ? entry->load(kRelaxed) : 0) ^ dispatch.object;
  if (kind == 0 || kind > std::size(kKinds) || dispatch.object <= kKindMask) return std::nullopt;
  const PreserveErrno preserve_errno;
  const Reading blit = kKinds[kind - 1].read(dispatch);
  if (!blit) return std::nullopt;
  return Moved{blit->bytes, direction_of(*blit, record.call)};
}

}  // namespace rocproxy::blits
