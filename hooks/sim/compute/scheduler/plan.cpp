#include "compute/scheduler/plan.h"

#include <algorithm>
#include <span>
#include <utility>

namespace rocproxy::sim::compute {
namespace {

constexpr u32 kMostScratch = 256 << 10;
constexpr u32 kMostLds = 64 << 10;
constexpr u32 kLdsGranule = 512;
// A GPU rounds each wave's scratch memory up, so a kernel may overstep a little without harm.
constexpr u32 kScratchSlack = 64;
// A kernel that preloads arguments begins with code for GPUs that cannot, which others skip.
constexpr u64 kPreloadFallbackBytes = 256;

struct KernelDescriptor {
  u32 lds_bytes;
  u32 scratch_bytes;
  u32 argument_bytes;
  u32 reserved0;
  u64 entry_offset;
  std::array<u32, 5> reserved1;
  u32 resources3;
  u32 resources1;
  u32 resources2;
  u16 requests;  // which of the user scalars the kernel wants
  u16 preload;   // how many words of its arguments it wants after them, and from which word on
  u32 reserved2;
};
static_assert(sizeof(KernelDescriptor) == 64);

template <class T>
T read_memory(const Environment& environment, u64 address, Fault::Kind if_unmapped) {
  const Region region = environment.region_at(address);
  T value{};
  if (region.size == 0 || region.address + region.size - address < sizeof value) {
    throw Faulted{{if_unmapped, {}, address, {}}};
  }
  std::memcpy(&value, region.host + (address - region.address), sizeof value);
  return value;
}

void refuse_if(bool condition, const char* cause) {
  if (condition) throw Faulted{{Fault::Kind::kLaunch, {}, 0, cause}};
}

constexpr u64 volume(const Extent& extent) { return u64{extent[0]} * extent[1] * extent[2]; }
constexpr u64 units_for(u64 size, u64 unit) { return (size + unit - 1) / unit; }

}  // namespace

Plan::Plan(const Launch& launched, std::shared_ptr<Program> code, const Environment& environment)
    : launch(launched), program(std::move(code)) {
  const auto descriptor =
      read_memory<KernelDescriptor>(environment, launch.kernel_object, Fault::Kind::kFetch);
  const u32 scratch = std::max(launch.scratch_bytes, descriptor.scratch_bytes);
  const u64 work_items = volume(launch.workgroup);
  refuse_if(work_items == 0 || work_items > kMostWorkItems,
            "a work-group must have 1 to 1,024 work-items");
  refuse_if(scratch > kMostScratch, "a work-item can have at most 256 KiB of scratch memory");
  refuse_if(launch.lds_bytes > kMostLds, "a work-group can have at most 64 KiB of LDS");

  for (size_t axis = 0; axis < groups.size(); ++axis) {
    groups[axis] = units_for(launch.grid[axis], launch.workgroup[axis]);
  }
  refuse_if(__builtin_mul_overflow(u64{groups[0]} * groups[1], u64{groups[2]}, &group_count),
            "its grid has too many work-groups");
  waves_per_group = units_for(work_items, kLanes);
  lds_bytes = units_for(launch.lds_bytes, kLdsGranule) * kLdsGranule;
  mode.bits = field(descriptor.resources1, 12, 8) | field(descriptor.resources1, 21, 1) << 8 |
              field(descriptor.resources1, 23, 1) << 9;
  const size_t registers = (field(descriptor.resources1, 0, 6) + size_t{1}) * 8;
  vector_registers = std::min(registers, (field(descriptor.resources3, 0, 6) + size_t{1}) * 4);
  accumulation_registers = std::min(registers - vector_registers, Wave::kFirstAccumulatorRow);
  settings_ = descriptor.resources2;
  grid = {.code = program.get(),
          .scratch_bytes = static_cast<u32>(units_for(scratch, 4) * 4 + kScratchSlack),
          .arguments = launch.arguments,
          .argument_bytes = descriptor.argument_bytes,
          .packet = launch.packet_address,
          .owner = launch.owner};

  const auto spare = std::span(user_scalars_).subspan(set_user_scalars(descriptor.requests));
  const size_t preloaded = field(descriptor.preload, 0, 7);
  refuse_if(preloaded > spare.size(), "a kernel can start with at most 16 user registers");
  u64 argument = launch.arguments + field(descriptor.preload, 7, 9) * sizeof(u32);
  for (u32& word : spare.first(preloaded)) {
    word = read_memory<u32>(environment, argument, Fault::Kind::kRead);
    argument += sizeof word;
  }
  const u64 start = launch.kernel_object + descriptor.entry_offset;
  entry = program->at((start + (preloaded != 0 ? kPreloadFallbackBytes : 0)) & ~u64{3});
  number_work_items(launch.workgroup, whole_group_ids.data());
}

size_t Plan::set_user_scalars(u32 requests) {
  // Swizzled, with the lane as its index and 64 indices side by side.
  constexpr u64 kScratchLow = kScratchBase | u64{1} << 63;
  constexpr u64 kScratchHigh = join(UINT32_MAX, 3U << 21 | 1U << 23);
  size_t used = 0;
  const auto give = [&](unsigned request, u64 value) {
    if (!flag(requests, request)) return;
    user_scalars_[used++] = value;
    user_scalars_[used++] = value >> 32;
  };
  give(0, kScratchLow);
  give(0, kScratchHigh);
  give(1, launch.packet_address);
  give(2, launch.queue_address);
  give(3, launch.arguments);
  give(4, launch.dispatch_id);
  give(5, 0);  // where flat scratch starts, which only the hardware needs to know
  if (flag(requests, 6)) user_scalars_[used++] = launch.scratch_bytes;
  return used;
}

Extent Plan::position_of(u64 group) const {
  if (group < groups[0]) return {static_cast<u32>(group), 0, 0};
  const u64 row = group / groups[0];
  return {static_cast<u32>(group % groups[0]), static_cast<u32>(row % groups[1]),
          static_cast<u32>(row / groups[1])};
}

Extent Plan::size_of(const Extent& position) const {
  Extent size{};
  for (size_t axis = 0; axis < size.size(); ++axis) {
    size[axis] = std::min(launch.workgroup[axis],
                          launch.grid[axis] - position[axis] * launch.workgroup[axis]);
  }
  return size;
}

void Plan::number_work_items(const Extent& size, u32* ids) const {
  const u32 axes = field(settings_, 11, 2) + 1;
  const u32 wanted = axes < 3 ? (1U << 10 * axes) - 1 : ~0U;
  for (u32 z = 0; z < size[2]; ++z) {
    for (u32 y = 0; y < size[1]; ++y) {
      for (u32 x = 0; x < size[0]; ++x) *ids++ = (x | y << 10 | z << 20) & wanted;
    }
  }
}

void Plan::set_scalars(Wave& wave, const Extent& position, size_t wave_index, size_t waves) const {
  wave.scalars.fill(0);
  std::ranges::copy(user_scalars_, wave.scalars.begin());
  size_t next = field(settings_, 1, 5);
  for (unsigned axis = 0; axis < position.size(); ++axis) {
    if (flag(settings_, 7 + axis)) wave.scalars[next++] = position[axis];
  }
  if (flag(settings_, 10)) wave.scalars[next++] = (wave_index == 0 ? 1U << 31 : 0) | waves;
  wave.scalars[next] = 0;  // the wave's offset in scratch memory, if it asks
}

}  // namespace rocproxy::sim::compute
