#include "calls/memory.h"

#include <search.h>

#include <optional>

#include "base/atomic.h"
#include "base/guest.h"
#include "hsa/api.h"
#include "process/process.h"
#include "spool/file.h"

namespace rocproxy::calls::memory {
namespace {

using spool::HostMemory;

struct Block {
  uint64_t start;
  uint64_t end;
  HostMemory host;
};

constinit Mutex mutex;
void* blocks = nullptr;  // a search tree
// Spares most programs the lock. Relaxed: a program orders an allocation before its use.
std::atomic<bool> has_blocks{false};

// Blocks that overlap are equal.
int compare(const void* left, const void* right) {
  const auto* first = static_cast<const Block*>(left);
  const auto* second = static_cast<const Block*>(right);
  if (first->start >= second->end) return 1;  // also if a bad address has made the end wrap around
  return first->end <= second->start ? -1 : 0;
}

// The caller holds the lock.
Block* overlapping(const Block& wanted) {
  void* node = tfind(&wanted, &blocks, compare);
  return node != nullptr ? *static_cast<Block**>(node) : nullptr;
}

std::optional<HostMemory> listed_as(uint64_t address) {
  if (!has_blocks.load(kRelaxed)) return std::nullopt;
  const Lock lock(mutex);
  const Block* block = lock ? overlapping({address, address + 1, {}}) : nullptr;
  return block != nullptr ? std::optional(block->host) : std::nullopt;
}

Place ask_runtime(uint64_t address) {
  const PreserveErrno preserve_errno;
  hsa::PointerInfo info{};
  info.size = sizeof info;
  if (!hsa::amd_pointer_info.exists() ||
      hsa::amd_pointer_info(reinterpret_cast<const void*>(address), &info, nullptr, nullptr,
                            nullptr) != hsa::kSuccess ||
      info.type == hsa::kUnknownPointer || info.type == hsa::kLockedPointer) {
    return {HostMemory::kPageable};
  }
  const auto gpu = static_cast<int16_t>(process::gpu_number(info.owner));
  if (gpu < 0 && info.owner.handle != 0) return {HostMemory::kPinned};
  return {HostMemory::kNone, gpu, address != info.base};
}

}  // namespace

Place place_of(uint64_t address) noexcept {
  const std::optional<HostMemory> listed = listed_as(address);
  if (!listed) return ask_runtime(address);
  return *listed == HostMemory::kNone ? Place{*listed, ask_runtime(address).gpu} : Place{*listed};
}

void list(uint64_t address, uint64_t bytes, HostMemory host) noexcept {
  if (bytes == 0) return;
  unlist(address, bytes);  // whatever was freed unseen, as by hipDeviceReset
  const Lock lock(mutex);
  Buffer<Block> block = try_allocate<Block>(1);
  if (!lock || !block) return spool::count_lost_event();
  block[0] = {address, address + bytes, host};
  if (tsearch(block.get(), &blocks, compare) == nullptr) return spool::count_lost_event();
  static_cast<void>(block.release());  // the tree has it
  has_blocks.store(true, kRelaxed);
}

void unlist(uint64_t address, uint64_t bytes) noexcept {
  if (!has_blocks.load(kRelaxed)) return;
  const Lock lock(mutex);
  if (!lock) return;
  while (const Buffer<Block> block{overlapping({address, address + bytes, {}})}) {
    tdelete(block.get(), &blocks, compare);
  }
  has_blocks.store(blocks != nullptr, kRelaxed);
}

// Another thread may have been changing the tree.
void forget() noexcept {
  mutex = {};
  blocks = nullptr;
  has_blocks.store(false, kRelaxed);
}

}  // namespace rocproxy::calls::memory
