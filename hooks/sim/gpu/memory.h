// The address space that the simulated GPUs share.
//
// One sparse, nameless file stands behind /dev/kfd and every render node. An allocation is a range
// of that file, so the runtime's own mmap calls just work. The GPUs map each range a second time,
// because VRAM that the host may not touch is PROT_NONE at its GPU address.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "abi/kfd.h"
#include "base/machine.h"
#include "compute/emulator.h"
#include "gpu/pages.h"

namespace rocproxy::sim {

// Thrown when a GPU touches an address that is not mapped.
struct PageFault {
  uint64_t address;
};

// Callers hold the engine's lock, except where noted.
class Memory {
 public:
  static constexpr size_t kDoorbells = 1024;  // they fill the start of the file
  static constexpr uint64_t kDoorbellBytes = kDoorbells * sizeof(uint64_t);

  explicit Memory(uint64_t vram_bytes) : vram_bytes_(vram_bytes) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  // Returns a new descriptor of the file, or -1 and errno.
  int open();
  // Whether `fd` came from open(). Needs no lock.
  [[nodiscard]] bool is_device(int fd) const;
  // Lets go of the parent's memory in a forked child. Needs no lock.
  void abandon() const;

  // These three return 0 or an errno value. With the address 0 they deal with a block, which is an
  // allocation that the program maps wherever it likes (hipMemMap).
  int allocate(kfd::AllocateMemory& request, unsigned gpu);
  // Gives imported pages an address and a handle. They count as their owner's VRAM.
  int adopt(const std::shared_ptr<Pages>& pages, uint64_t address, uint64_t& handle);
  int free(uint64_t handle);
  [[nodiscard]] uint64_t free_vram(unsigned gpu) const { return vram_bytes_ - vram_used_.at(gpu); }

  // Null for the program's own memory (a userptr) and for doorbells, which cannot be shared.
  [[nodiscard]] std::shared_ptr<Pages> pages_of(uint64_t handle) const;
  // Gives back freed pages that a peer was still using.
  void sweep();

  // These return 0 or an errno value. Each GPU maps and unmaps a range for itself.
  int map_block(std::shared_ptr<Pages> pages, uint64_t offset, uint64_t size, uint64_t address);
  int unmap_block(uint64_t address);

  [[nodiscard]] uint64_t& doorbell(size_t slot) const { return doorbells_[slot]; }

  // The addresses around `address` that lie side by side on the host; none if it is not mapped.
  // Several threads may call these three at once, while one of them holds the lock.
  [[nodiscard]] compute::Region region_at(uint64_t address) const;
  // Who allocated the byte at `address`, and its address there. A region has one owner.
  [[nodiscard]] std::optional<MemoryOwner> owner_at(uint64_t address) const;
  // It changes whenever a region is added or removed.
  [[nodiscard]] uint64_t layout_version() const { return layout_version_; }

  // The rest translate GPU addresses, and throw PageFault.
  [[nodiscard]] std::span<std::byte> bytes(uint64_t address, uint64_t size) const;
  template <class T>
  [[nodiscard]] T& at(uint64_t address) const {
    return *reinterpret_cast<T*>(bytes(address, sizeof(T)).data());
  }
  [[nodiscard]] uint64_t allocation_start(uint64_t address) const;

  void copy(uint64_t to, uint64_t from, uint64_t size) const;
  void fill(uint64_t to, uint64_t size, std::span<const std::byte> pattern) const;

  // The first byte of a box in a pitched buffer, and the bytes from row to row and slice to slice.
  struct Pitched {
    uint64_t address;
    uint64_t row;
    uint64_t slice;
  };
  struct Extent {
    uint64_t row_bytes;
    uint64_t rows;
    uint64_t slices;
  };
  void copy_box(const Pitched& to, const Pitched& from, const Extent& extent) const;

 private:
  struct Allocation {
    std::shared_ptr<Pages> pages;
    uint64_t address;  // 0 for a block
    unsigned gpu;
    uint64_t vram_bytes;
  };

  // A range of GPU addresses.
  struct Buffer {
    uint64_t address;
    uint64_t size;
    std::byte* host;
    bool writable;
    std::shared_ptr<Pages> pages;
    unsigned users = 1;
  };

  using Buffers = std::map<uint64_t, Buffer>;  // by address

  bool create_file();
  int add(const Allocation& allocation, const Buffer& buffer, uint64_t& handle);
  // The buffer at `address`, or null. `region` becomes the part of it that nothing hides.
  const Buffer* buffer_at(uint64_t address, compute::Region& region) const;
  [[nodiscard]] compute::Region find(uint64_t address) const;  // throws PageFault
  // As much of a range as lies in its first buffer.
  [[nodiscard]] std::span<std::byte> first_piece(uint64_t address, uint64_t size) const;

  uint64_t vram_bytes_;  // of each GPU
  uint64_t layout_version_ = 0;
  std::shared_ptr<MemoryFile> file_;
  struct stat identity_ {};
  uint64_t* doorbells_ = nullptr;
  uint64_t last_handle_ = 0;
  std::map<uint64_t, Allocation> allocations_;  // by handle
  Buffers buffers_;
  // These hide `buffers_`: some runtimes reserve the addresses with an allocation.
  Buffers mapped_blocks_;
  std::array<uint64_t, kMaxGpus> vram_used_{};
};

}  // namespace rocproxy::sim
