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
#include <span>

#include "abi/kfd.h"
#include "machine.h"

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

  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  // Returns a new descriptor of the file, or -1 and errno.
  int open();
  // Whether `fd` came from open(). Needs no lock.
  [[nodiscard]] bool is_device(int fd) const;
  // Lets go of the parent's memory in a forked child. Needs no lock.
  void abandon() const;

  // These two return 0 or an errno value.
  int allocate(kfd::AllocateMemory& request, unsigned gpu);
  int free(uint64_t handle);
  [[nodiscard]] uint64_t free_vram(unsigned gpu) const { return kVramBytes - vram_used_.at(gpu); }

  [[nodiscard]] uint64_t& doorbell(size_t slot) const { return doorbells_[slot]; }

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
  struct Buffer {
    uint64_t address;
    uint64_t size;
    std::byte* host;
    off_t file_offset;  // 0 if the pages are not the buffer's own
    unsigned gpu;
    uint64_t vram_bytes;
  };

  bool create_file();
  [[nodiscard]] std::byte* map(off_t offset, uint64_t size) const;
  [[nodiscard]] const Buffer& find(uint64_t address) const;

  int file_ = -1;
  struct stat identity_ {};
  off_t file_size_ = kDoorbellBytes;
  uint64_t* doorbells_ = nullptr;
  std::map<uint64_t, Buffer> buffers_;  // by address, which is also the handle
  std::array<uint64_t, kMaxGpus> vram_used_{};
};

}  // namespace rocproxy::sim
