// The bytes of one allocation, of this process or of a peer. They last as long as this object does.
#pragma once

#include <memory>
#include <optional>

#include "abi/drm.h"
#include "base/machine.h"
#include "gpu/memory_file.h"

namespace rocproxy::sim {

// Who allocated some memory.
struct MemoryOwner {
  int32_t pid;
  uint32_t gpu;
  bool is_vram;      // if not, it is host memory, and `gpu` means nothing
  uint64_t address;  // in that process; 0 if it has not given the memory one
};

// Stands for the memory of one GPU in one process, or with no GPU for that process's host memory.
constexpr uint64_t owner_number(int32_t pid, std::optional<uint32_t> gpu) {
  return static_cast<uint64_t>(pid) << 8 | (gpu ? *gpu + 1 : 0);
}

// Callers hold the engine's lock, also when they drop the last reference.
class Pages {
 public:
  // The page that precedes an allocation in its file, where every process that maps it can read
  // it. It is discarded with the allocation, so a stale handle finds zeros.
  struct Header {
    uint64_t key;  // random, and the same for all of a file; 0 until the allocation is exported
    uint64_t size;
    uint32_t flags;      // amdkfd's, with which it was allocated
    uint32_t ipc_flags;  // the runtime's own, which an IPC handle passes on
    MemoryOwner owner;
    drm::Metadata metadata;
  };

  // These return null on failure. `offset` is that of the header.
  static std::shared_ptr<Pages> allocate(std::shared_ptr<MemoryFile> file, const Header& header);
  static std::shared_ptr<Pages> attach(std::shared_ptr<MemoryFile> file, uint64_t offset,
                                       uint64_t key);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] MemoryFile& file() const { return *file_; }
  [[nodiscard]] Header& header() const { return *reinterpret_cast<Header*>(mapping_); }
  [[nodiscard]] uint64_t header_offset() const { return range_.offset; }

  // These three leave the header out.
  [[nodiscard]] std::byte* host() const { return mapping_ + kPageBytes; }
  [[nodiscard]] uint64_t offset() const { return range_.offset + kPageBytes; }
  [[nodiscard]] uint64_t size() const { return range_.size - kPageBytes; }

 private:
  Pages(std::shared_ptr<MemoryFile> file, MemoryFile::Range range, std::byte* mapping)
      : file_(std::move(file)), range_(range), mapping_(mapping) {}
  static std::shared_ptr<Pages> map(std::shared_ptr<MemoryFile> file, MemoryFile::Range range);

  std::shared_ptr<MemoryFile> file_;
  MemoryFile::Range range_;
  std::byte* mapping_;
};

}  // namespace rocproxy::sim
