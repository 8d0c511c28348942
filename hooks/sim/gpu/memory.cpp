#include "gpu/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/file_limit.h"

namespace rocproxy::sim {

int Memory::open() {
  if (file_ < 0 && !create_file()) return -1;
  return fcntl(file_, F_DUPFD_CLOEXEC, 0);
}

bool Memory::create_file() {
  if (!fits_file_limit(file_size_)) {
    errno = EFBIG;
    return false;
  }
  file_ = memfd_create("rocproxy-sim", MFD_CLOEXEC);
  if (file_ < 0) return false;
  if (ftruncate(file_, file_size_) == 0)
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

std::byte* Memory::map(off_t offset, uint64_t size) const {
  void* host = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_, offset);
  if (host == MAP_FAILED) return nullptr;
  madvise(host, size, MADV_DONTFORK);
  madvise(host, size, MADV_DONTDUMP);  // a core dump would fill in every untouched page
  return static_cast<std::byte*>(host);
}

int Memory::allocate(kfd::AllocateMemory& request, unsigned gpu) {
  if (request.size == 0) return EINVAL;
  const uint64_t size = (request.size + kPageBytes - 1) & ~(kPageBytes - 1);
  const bool in_file = (request.flags & (kfd::kMemoryUserptr | kfd::kMemoryDoorbell)) == 0;
  const Allocation allocation{in_file ? file_size_ : 0, size, gpu,
                              (request.flags & kfd::kMemoryVram) != 0 ? size : 0};
  if (allocation.vram_bytes > free_vram(gpu)) return ENOMEM;
  if (in_file) {
    if (!fits_file_limit(file_size_ + size)) return ENOMEM;
    if (ftruncate(file_, file_size_ + static_cast<off_t>(size)) != 0) return ENOMEM;
    request.mmap_offset = static_cast<uint64_t>(file_size_);
    file_size_ += static_cast<off_t>(size);
  }
  if (request.va_addr == 0) {
    request.handle = request.mmap_offset | kBlockMark;
  } else {
    if (const int error = add_buffer(request, allocation); error != 0) return error;
    request.handle = request.va_addr;
  }
  vram_used_.at(gpu) += allocation.vram_bytes;
  allocations_.emplace(request.handle, allocation);
  return 0;
}

int Memory::add_buffer(const kfd::AllocateMemory& request, const Allocation& allocation) {
  if (buffers_.contains(request.va_addr)) return EADDRINUSE;
  Buffer buffer{request.va_addr, allocation.size, nullptr, allocation.file_offset != 0,
                (request.flags & kfd::kMemoryWritable) != 0};
  if (buffer.owns_mapping) {
    buffer.host = map(allocation.file_offset, allocation.size);
  } else if ((request.flags & kfd::kMemoryUserptr) != 0) {
    buffer.host = reinterpret_cast<std::byte*>(request.mmap_offset);
  } else {
    buffer.host = reinterpret_cast<std::byte*>(doorbells_);
    buffer.size = std::min(allocation.size, kDoorbellBytes);
  }
  if (buffer.host == nullptr) return ENOMEM;
  buffers_.emplace(buffer.address, buffer);
  ++layout_version_;
  return 0;
}

void Memory::drop(Buffers& buffers, uint64_t address) {
  const auto node = buffers.extract(address);
  ++layout_version_;
  if (node && node.mapped().owns_mapping) munmap(node.mapped().host, node.mapped().size);
}

int Memory::free(uint64_t handle) {
  const auto node = allocations_.extract(handle);
  if (node.empty()) return EINVAL;
  const Allocation& allocation = node.mapped();
  vram_used_.at(allocation.gpu) -= allocation.vram_bytes;
  if (!is_block(handle)) drop(buffers_, handle);
  if (allocation.file_offset != 0) {
    fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, allocation.file_offset,
              static_cast<off_t>(allocation.size));
  }
  return 0;
}

int Memory::map_block(uint64_t handle, uint64_t offset, uint64_t size, uint64_t address) {
  const auto block = allocations_.find(handle);
  if (block == allocations_.end() || offset + size > block->second.size) return EINVAL;
  if (const auto mapped = mapped_blocks_.find(address); mapped != mapped_blocks_.end()) {
    ++mapped->second.users;
    return 0;
  }
  std::byte* host = map(block->second.file_offset + static_cast<off_t>(offset), size);
  if (host == nullptr) return ENOMEM;
  mapped_blocks_.emplace(address, Buffer{address, size, host, true, true});
  ++layout_version_;
  return 0;
}

int Memory::unmap_block(uint64_t address) {
  const auto mapped = mapped_blocks_.find(address);
  if (mapped == mapped_blocks_.end()) return ENOENT;
  if (--mapped->second.users == 0) drop(mapped_blocks_, address);
  return 0;
}

compute::Region Memory::region_at(uint64_t address) const {
  // The addresses that no buffer of an earlier map hides.
  uint64_t low = 0;
  uint64_t high = UINT64_MAX;
  for (const Buffers* buffers : {&mapped_blocks_, &buffers_}) {
    const auto after = buffers->upper_bound(address);
    if (after != buffers->begin()) {
      const Buffer& buffer = std::prev(after)->second;
      const uint64_t end = buffer.address + buffer.size;
      if (address < end) {
        low = std::max(low, buffer.address);
        return {low, std::min(high, end) - low, buffer.host + (low - buffer.address),
                buffer.writable};
      }
      low = end;
    }
    if (after != buffers->end()) high = after->first;
  }
  return {};
}

compute::Region Memory::find(uint64_t address) const {
  const compute::Region region = region_at(address);
  if (region.size == 0) throw PageFault{address};
  return region;
}

std::span<std::byte> Memory::first_piece(uint64_t address, uint64_t size) const {
  const compute::Region region = find(address);
  const uint64_t offset = address - region.address;
  return {region.host + offset, std::min(size, region.size - offset)};
}

std::span<std::byte> Memory::bytes(uint64_t address, uint64_t size) const {
  const auto piece = first_piece(address, size);
  if (piece.size() < size) throw PageFault{address + piece.size()};
  return piece;
}

uint64_t Memory::allocation_start(uint64_t address) const { return find(address).address; }

// Copies and fills go piece by piece, since they may cross blocks that are mapped side by side.
void Memory::copy(uint64_t to, uint64_t from, uint64_t size) const {
  for (uint64_t done = 0; done < size;) {
    const auto source = first_piece(from + done, size - done);
    const auto target = first_piece(to + done, source.size());
    std::memmove(target.data(), source.data(), target.size());
    done += target.size();
  }
}

void Memory::fill(uint64_t to, uint64_t size, std::span<const std::byte> pattern) const {
  if (pattern.empty()) return;
  uint64_t done = std::min<uint64_t>(pattern.size(), size);
  for (uint64_t i = 0; i < done; ++i) at<std::byte>(to + i) = pattern[i];
  for (; done < size; done *= 2) copy(to + done, to, std::min(done, size - done));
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
