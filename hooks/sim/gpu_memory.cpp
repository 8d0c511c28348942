#include "gpu_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace rocproxy::sim {

int Memory::open() {
  if (file_ < 0 && !create_file()) return -1;
  return fcntl(file_, F_DUPFD_CLOEXEC, 0);
}

bool Memory::create_file() {
  file_ = memfd_create("rocproxy-sim", MFD_CLOEXEC);
  if (file_ < 0) return false;
  doorbells_ = reinterpret_cast<uint64_t*>(map(0, kDoorbellBytes));
  if (doorbells_ != nullptr && fstat(file_, &identity_) == 0) return true;
  close(file_);
  file_ = -1;
  return false;
}

bool Memory::is_device(int fd) const {
  struct stat status {};
  return fstat(fd, &status) == 0 && status.st_ino == identity_.st_ino &&
         status.st_dev == identity_.st_dev;
}

void Memory::abandon() const {
  if (is_device(file_)) close(file_);
}

// Extends the file by a range and maps it.
std::byte* Memory::map(off_t offset, uint64_t size) const {
  if (ftruncate(file_, offset + static_cast<off_t>(size)) != 0) return nullptr;
  void* host = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_, offset);
  if (host == MAP_FAILED) return nullptr;
  madvise(host, size, MADV_DONTFORK);
  madvise(host, size, MADV_DONTDUMP);  // a core dump would fill in every untouched page
  return static_cast<std::byte*>(host);
}

int Memory::allocate(kfd::AllocateMemory& request, unsigned gpu) {
  if (request.size == 0 || request.va_addr == 0) return EINVAL;
  if (buffers_.contains(request.va_addr)) return EADDRINUSE;
  const uint64_t size = (request.size + kPageBytes - 1) & ~(kPageBytes - 1);
  const uint64_t vram_bytes = (request.flags & kfd::kMemoryVram) != 0 ? size : 0;
  if (vram_bytes > free_vram(gpu)) return ENOMEM;

  Buffer buffer{request.va_addr, size, nullptr, 0, gpu, vram_bytes};
  if ((request.flags & kfd::kMemoryUserptr) != 0) {
    buffer.host = reinterpret_cast<std::byte*>(request.mmap_offset);
  } else if ((request.flags & kfd::kMemoryDoorbell) != 0) {
    buffer.host = reinterpret_cast<std::byte*>(doorbells_);
    buffer.size = std::min(size, kDoorbellBytes);
  } else {
    buffer.host = map(file_size_, size);
    if (buffer.host == nullptr) return ENOMEM;
    buffer.file_offset = file_size_;
    request.mmap_offset = static_cast<uint64_t>(file_size_);
    file_size_ += static_cast<off_t>(size);
  }
  vram_used_.at(gpu) += vram_bytes;
  buffers_.emplace(buffer.address, buffer);
  request.handle = buffer.address;
  return 0;
}

int Memory::free(uint64_t handle) {
  const auto node = buffers_.extract(handle);
  if (node.empty()) return EINVAL;
  const Buffer& buffer = node.mapped();
  vram_used_.at(buffer.gpu) -= buffer.vram_bytes;
  if (buffer.file_offset != 0) {
    munmap(buffer.host, buffer.size);
    fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, buffer.file_offset,
              static_cast<off_t>(buffer.size));
  }
  return 0;
}

const Memory::Buffer& Memory::find(uint64_t address) const {
  const auto after = buffers_.upper_bound(address);
  if (after == buffers_.begin()) throw PageFault{address};
  const Buffer& buffer = std::prev(after)->second;
  if (address - buffer.address >= buffer.size) throw PageFault{address};
  return buffer;
}

std::span<std::byte> Memory::bytes(uint64_t address, uint64_t size) const {
  const Buffer& buffer = find(address);
  const uint64_t offset = address - buffer.address;
  if (size > buffer.size - offset) throw PageFault{buffer.address + buffer.size};
  return {buffer.host + offset, size};
}

uint64_t Memory::allocation_start(uint64_t address) const { return find(address).address; }

void Memory::copy(uint64_t to, uint64_t from, uint64_t size) const {
  if (size == 0) return;
  const auto source = bytes(from, size);
  std::memmove(bytes(to, size).data(), source.data(), size);
}

void Memory::fill(uint64_t to, uint64_t size, std::span<const std::byte> pattern) const {
  if (size == 0 || pattern.empty()) return;
  std::byte* target = bytes(to, size).data();
  uint64_t done = std::min<uint64_t>(pattern.size(), size);
  std::memmove(target, pattern.data(), done);
  for (; done < size; done *= 2) std::memcpy(target + done, target, std::min(done, size - done));
}

void Memory::copy_box(const Pitched& to, const Pitched& from, const Extent& extent) const {
  for (uint64_t z = 0; z < extent.slices; ++z) {
    for (uint64_t y = 0; y < extent.rows; ++y) {
      copy(to.address + z * to.slice + y * to.row, from.address + z * from.slice + y * from.row,
           extent.row_bytes);
    }
  }
}

}  // namespace rocproxy::sim
