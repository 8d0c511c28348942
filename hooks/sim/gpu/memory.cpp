#include "gpu/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace rocproxy::sim {
namespace {

// The process's own host memory is no peer to any of its GPUs.
uint64_t number_of_owner(const Pages* pages) {
  if (pages == nullptr) return 0;
  const MemoryOwner& owner = pages->header().owner;
  if (owner.is_vram) return owner_number(owner.pid, owner.gpu);
  return pages->file().is_ours() ? 0 : owner_number(owner.pid, std::nullopt);
}

}  // namespace

int Memory::open() {
  if (!file_ && !create_file()) return -1;
  return fcntl(file_->fd(), F_DUPFD_CLOEXEC, 0);
}

bool Memory::create_file() {
  Descriptor fd(memfd_create(MemoryFile::kName, MFD_CLOEXEC));
  // The mode keeps other users from opening it by way of a dma-buf.
  if (!fd || fchmod(fd.get(), S_IRUSR | S_IWUSR) != 0) return false;
  auto file = std::make_shared<MemoryFile>(std::move(fd), MemoryFile::Whose::kOurs);
  const auto range = file->append(kDoorbellBytes);
  if (!range) {
    errno = EFBIG;
    return false;
  }
  doorbells_ = reinterpret_cast<uint64_t*>(file->map(*range));
  if (doorbells_ == nullptr || fstat(file->fd(), &identity_) != 0) return false;
  file_ = std::move(file);
  return true;
}

bool Memory::is_device(int fd) const {
  struct stat status {};
  return fstat(fd, &status) == 0 && status.st_ino == identity_.st_ino &&
         status.st_dev == identity_.st_dev;
}

void Memory::abandon() const {
  if (file_ && is_device(file_->fd())) close(file_->fd());
}

int Memory::allocate(kfd::AllocateMemory& request, unsigned gpu) {
  const uint64_t size = (request.size + kPageBytes - 1) & ~(kPageBytes - 1);
  if (size == 0) return EINVAL;
  const bool is_vram = (request.flags & kfd::kMemoryVram) != 0;
  Allocation allocation{nullptr, request.va_addr, gpu, is_vram ? size : 0};
  if (allocation.vram_bytes > free_vram(gpu)) return ENOMEM;

  Buffer buffer{request.va_addr, size, nullptr, (request.flags & kfd::kMemoryWritable) != 0, {}};
  if ((request.flags & kfd::kMemoryUserptr) != 0) {
    buffer.host = reinterpret_cast<std::byte*>(request.mmap_offset);
  } else if ((request.flags & kfd::kMemoryDoorbell) != 0) {
    buffer.host = reinterpret_cast<std::byte*>(doorbells_);
    buffer.size = std::min(size, kDoorbellBytes);
  } else {
    const MemoryOwner owner{getpid(), gpu, is_vram, request.va_addr};
    allocation.pages = Pages::allocate(file_, {0, size, request.flags, 0, owner, {}});
    if (!allocation.pages) return ENOMEM;
    buffer.pages = allocation.pages;
    buffer.host = allocation.pages->host();
    request.mmap_offset = allocation.pages->offset();
  }
  return buffer.host != nullptr ? add(allocation, buffer, request.handle) : ENOMEM;
}

int Memory::adopt(const std::shared_ptr<Pages>& pages, uint64_t address, uint64_t& handle) {
  return add({pages, address, 0, 0}, {address, pages->size(), pages->host(), true, pages}, handle);
}

int Memory::add(const Allocation& allocation, const Buffer& buffer, uint64_t& handle) {
  if (buffer.address != 0 && !buffers_.emplace(buffer.address, buffer).second) return EADDRINUSE;
  ++layout_version_;
  vram_used_.at(allocation.gpu) += allocation.vram_bytes;
  handle = ++last_handle_;
  allocations_.emplace(handle, allocation);
  return 0;
}

int Memory::free(uint64_t handle) {
  const auto node = allocations_.extract(handle);
  if (node.empty()) return EINVAL;
  const Allocation& allocation = node.mapped();
  vram_used_.at(allocation.gpu) -= allocation.vram_bytes;
  layout_version_ += buffers_.erase(allocation.address);
  return 0;
}

std::shared_ptr<Pages> Memory::pages_of(uint64_t handle) const {
  const auto found = allocations_.find(handle);
  return found == allocations_.end() ? nullptr : found->second.pages;
}

void Memory::sweep() {
  if (file_) file_->sweep();
}

int Memory::map_block(std::shared_ptr<Pages> pages, uint64_t offset, uint64_t size,
                      uint64_t address) {
  if (offset > pages->size() || size > pages->size() - offset) return EINVAL;
  if (const auto mapped = mapped_blocks_.find(address); mapped != mapped_blocks_.end()) {
    ++mapped->second.users;
    return 0;
  }
  MemoryOwner& owner = pages->header().owner;
  if (pages->file().is_ours() && owner.address == 0) owner.address = address - offset;
  std::byte* host = pages->host() + offset;
  // libdrm maps it for writing, whatever the runtime asks for.
  mapped_blocks_.emplace(address, Buffer{address, size, host, true, std::move(pages)});
  ++layout_version_;
  return 0;
}

int Memory::unmap_block(uint64_t address) {
  const auto mapped = mapped_blocks_.find(address);
  if (mapped == mapped_blocks_.end()) return ENOENT;
  if (--mapped->second.users == 0) layout_version_ += mapped_blocks_.erase(address);
  return 0;
}

const Memory::Buffer* Memory::buffer_at(uint64_t address, compute::Region& region) const {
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
        region = {low, std::min(high, end) - low, buffer.host + (low - buffer.address),
                  buffer.writable, number_of_owner(buffer.pages.get())};
        return &buffer;
      }
      low = end;
    }
    if (after != buffers->end()) high = after->first;
  }
  return nullptr;
}

compute::Region Memory::region_at(uint64_t address) const {
  compute::Region region;
  buffer_at(address, region);
  return region;
}

std::optional<MemoryOwner> Memory::owner_at(uint64_t address) const {
  compute::Region region;
  const Buffer* buffer = buffer_at(address, region);
  if (buffer == nullptr) return std::nullopt;
  if (!buffer->pages) return MemoryOwner{getpid(), 0, false, address};
  MemoryOwner owner = buffer->pages->header().owner;
  const auto start = static_cast<uint64_t>(buffer->host - buffer->pages->host());
  if (owner.address != 0) owner.address += start + (address - buffer->address);
  return owner;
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
