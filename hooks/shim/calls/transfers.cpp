#include "calls/transfers.h"

#include <algorithm>
#include <optional>

#include "base/atomic.h"
#include "calls/memory.h"

namespace rocproxy::calls {
namespace {

using memory::Place;
using spool::Direction;
using spool::HostMemory;

// As in 603 for HIP 6.3, or the newest if it is unknown. Relaxed: it is set during the first call.
std::atomic<uint32_t> hip_release{UINT32_MAX};

bool is_hip_5() { return hip_release.load(kRelaxed) < 600; }

// Whether hipMemcpy and hipMemset wait even if all their memory is on one GPU.
bool waits_on_device() { return hip_release.load(kRelaxed) < 506; }

// Whether the CPU makes a copy, so that even its asynchronous form waits for the stream.
bool needs_cpu(const spool::CallRecord& copy) {
  return copy.host_memory == HostMemory::kPageable ||
         (copy.direction == Direction::kHostToHost && hip_release.load(kRelaxed) != 601);
}

// One end of a copy. An array or a symbol has no address, and is on the GPU.
struct CopyEnd {
  std::optional<uint64_t> address;
  bool is_declared_host = false;
  bool is_declared_device = false;
};

struct Copy {
  CopyEnd from;
  CopyEnd to;
  std::optional<uint64_t> bytes;
};

struct Box {
  uint64_t width, height, depth;

  [[nodiscard]] uint64_t bytes() const { return width * height * depth; }
};

// One end of a hip_Memcpy2D or a HIP_MEMCPY3D, from its memory type on.
struct DriverEnd {
  uint32_t type;
  uint64_t host, device, array;
};

struct Driver2d {
  struct {
    uint64_t x, y;
    DriverEnd memory;
    uint64_t pitch;
  } from, to;
  uint64_t width, height;
};

// Its numbers became 64 bits wide in HIP 6.
template <typename Number>
struct Driver3d {
  struct {
    Number x, y, z, level;
    DriverEnd memory;
    Number pitch, height;
  } from, to;
  Number width, height, depth;
};

struct RuntimeEnd {
  uint64_t array, position[3], pointer, pitch, width, height;
};

struct Runtime3d {  // hipMemcpy3DParms
  RuntimeEnd from, to;
  Box box;
  uint32_t declared;
};

struct Peer3d {  // hipMemcpy3DPeerParms
  struct {
    RuntimeEnd memory;
    int32_t device;
  } from, to;
  Box box;
};

struct Operation3d {  // hipMemcpy3DBatchOp
  struct End {
    static constexpr uint32_t kPointer = 1;
    uint32_t type;
    uint64_t pointer, rest[3];
  } from, to;
  Box box;
  uint32_t order, flags;
};

void declare(Copy& copy, Direction direction) {
  if (direction == Direction::kNone) return;
  const int bits = static_cast<int>(direction) - 1;
  copy.from.is_declared_device = (bits & 2) != 0;
  copy.from.is_declared_host = (bits & 2) == 0;
  copy.to.is_declared_device = (bits & 1) != 0;
  copy.to.is_declared_host = (bits & 1) == 0;
}

// hipMemcpyKind counts in the order of Direction. Its further values leave it to the addresses.
Direction direction_of(uint32_t kind) {
  return kind < 4 ? static_cast<Direction>(kind + 1) : Direction::kNone;
}

CopyEnd end_of(const DriverEnd& end) {
  // HIP 6 renumbered hipMemoryType.
  const bool is_old = is_hip_5();
  if (end.type == (is_old ? 0 : 1)) return {end.host, true};
  if (end.type == (is_old ? 2 : 10)) return {};
  return {end.device, false, end.type == (is_old ? 1 : 2)};
}

CopyEnd end_of(const RuntimeEnd& end) { return end.array != 0 ? CopyEnd{} : CopyEnd{end.pointer}; }

CopyEnd end_of(const Operation3d::End& end) {
  return end.type == Operation3d::End::kPointer ? CopyEnd{end.pointer} : CopyEnd{};
}

// With an array, a box is measured in the array's elements, whose size only HIP knows.
Copy copy_of(const CopyEnd& from, const CopyEnd& to, const Box& box) {
  return {from, to, from.address && to.address ? std::optional(box.bytes()) : std::nullopt};
}

template <typename Number>
Copy driver_3d(uint64_t address) {
  const auto& copy = *reinterpret_cast<const Driver3d<Number>*>(address);
  return {end_of(copy.from.memory), end_of(copy.to.memory),
          Box{copy.width, copy.height, copy.depth}.bytes()};
}

// The copy at `index` of a list, or the only one.
Copy read_copy(const Arguments& arguments, uint64_t index) {
  const Api& api = arguments.api;
  const uint64_t shape = arguments[kShape];
  Copy copy;
  switch (api.traits.shape) {
    case Shape::kNone:
      if (api.has(kFrom)) copy.from.address = arguments[kFrom];
      if (api.has(kTo)) copy.to.address = arguments[kTo];
      copy.bytes = size_of(arguments);
      declare(copy, api.has(kDeclared) ? direction_of(arguments[kDeclared]) : api.traits.direction);
      break;
    case Shape::kDriver2d: {
      const auto& plane = *reinterpret_cast<const Driver2d*>(shape);
      return {end_of(plane.from.memory), end_of(plane.to.memory), plane.width * plane.height};
    }
    case Shape::kDriver3d:
      return is_hip_5() ? driver_3d<uint32_t>(shape) : driver_3d<uint64_t>(shape);
    case Shape::kRuntime3d: {
      const auto& box = *reinterpret_cast<const Runtime3d*>(shape);
      copy = copy_of(end_of(box.from), end_of(box.to), box.box);
      declare(copy, direction_of(box.declared));
      break;
    }
    case Shape::kPeer3d: {
      const auto& box = *reinterpret_cast<const Peer3d*>(shape);
      copy = copy_of(end_of(box.from.memory), end_of(box.to.memory), box.box);
      declare(copy, Direction::kDeviceToDevice);
      break;
    }
    case Shape::kList: {
      const uint64_t offset = index * sizeof(uint64_t);
      return {{word_at(arguments[kFrom] + offset)},
              {word_at(arguments[kTo] + offset)},
              word_at(shape + offset)};
    }
    case Shape::kList3d: {
      const Operation3d& box = reinterpret_cast<const Operation3d*>(shape)[index];
      return copy_of(end_of(box.from), end_of(box.to), box.box);
    }
  }
  return copy;
}

// How many copies the call describes. None if HIP will refuse it without reading them.
uint64_t copies_in(const Arguments& arguments) {
  const Shape shape = arguments.api.traits.shape;
  if (shape != Shape::kNone && arguments[kShape] == 0) return 0;
  if (shape == Shape::kList && (arguments[kFrom] == 0 || arguments[kTo] == 0)) return 0;
  return shape == Shape::kList || shape == Shape::kList3d ? arguments[kSize] : 1;
}

// HIP goes by the address, whatever the program declares. That counts only where the address does
// not tell.
Place place_of(const CopyEnd& end) {
  if (!end.address) return {};
  const Place place = memory::place_of(*end.address);
  return place.host == HostMemory::kPageable && end.is_declared_device ? Place{} : place;
}

bool is_host(const CopyEnd& end, Place place) {
  return place.host == HostMemory::kManaged ? end.is_declared_host
                                            : place.host != HostMemory::kNone;
}

// The kind that costs more.
HostMemory slower(HostMemory one, HostMemory other) {
  return one == HostMemory::kNone || other == HostMemory::kNone ? std::max(one, other)
                                                                : std::min(one, other);
}

}  // namespace

uint64_t size_of(const Arguments& arguments) noexcept {
  uint64_t bytes = arguments.api.traits.element_bytes;
  for (int role = kSize; role < kRoles && arguments.api.has(static_cast<Role>(role)); ++role) {
    bytes *= arguments[static_cast<Role>(role)];
  }
  return bytes;
}

void describe_copy(const Arguments& arguments, spool::CallRecord& record) noexcept {
  const uint64_t count = copies_in(arguments);
  bool has_size = count != 0;
  bool stays_on_one_gpu = true;
  for (uint64_t index = 0; index < count; ++index) {
    const Copy copy = read_copy(arguments, index);
    const Place from = place_of(copy.from);
    const Place to = place_of(copy.to);
    const auto direction = static_cast<Direction>(1 + (is_host(copy.from, from) ? 0 : 2) +
                                                  (is_host(copy.to, to) ? 0 : 1));
    // A list that goes both ways has no direction.
    record.direction = index == 0 || direction == record.direction ? direction : Direction::kNone;
    record.host_memory = slower(record.host_memory, slower(from.host, to.host));
    record.gpu = to.gpu >= 0 ? to.gpu : from.gpu;
    record.bytes += copy.bytes.value_or(0);
    has_size = has_size && copy.bytes.has_value();
    if (from.gpu >= 0 && to.gpu >= 0 && from.gpu != to.gpu) stays_on_one_gpu = false;
  }
  set(record, spool::CallFlag::kHasBytes, has_size);
  const bool is_on_device = record.host_memory == HostMemory::kNone && stays_on_one_gpu;
  const bool waits =
      arguments.api.traits.waits ? !is_on_device || waits_on_device() : needs_cpu(record);
  set(record, spool::CallFlag::kBlocking, waits && (record.bytes != 0 || !has_size));
}

void describe_fill(const Arguments& arguments, spool::CallRecord& record) noexcept {
  const Place to = place_of({arguments[kTo], false, true});
  set_bytes(record, size_of(arguments));
  record.host_memory = to.host;
  record.gpu = to.gpu;
  const bool waits = to.host != HostMemory::kNone || to.is_inside || waits_on_device();
  set(record, spool::CallFlag::kBlocking, arguments.api.traits.waits && waits && record.bytes != 0);
}

void note_hip_version(uint32_t major, uint32_t minor) noexcept {
  hip_release.store(major * 100 + minor, kRelaxed);
}

}  // namespace rocproxy::calls
