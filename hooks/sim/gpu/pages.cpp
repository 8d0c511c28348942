#include "gpu/pages.h"

#include <sys/mman.h>

namespace rocproxy::sim {

std::shared_ptr<Pages> Pages::map(std::shared_ptr<MemoryFile> file, MemoryFile::Range range) {
  std::byte* mapping = file->map(range);
  if (mapping == nullptr) return nullptr;
  return std::shared_ptr<Pages>(new Pages(std::move(file), range, mapping));
}

std::shared_ptr<Pages> Pages::allocate(std::shared_ptr<MemoryFile> file, const Header& header) {
  const auto range = file->append(kPageBytes + header.size);
  auto pages = range ? map(std::move(file), *range) : nullptr;
  if (pages) pages->header() = header;
  return pages;
}

std::shared_ptr<Pages> Pages::attach(std::shared_ptr<MemoryFile> file, uint64_t offset,
                                     uint64_t key) {
  const int fd = file->fd();
  Header header{};
  const auto exists = [&] {
    return pread(fd, &header, sizeof header, static_cast<off_t>(offset)) == sizeof header &&
           key != 0 && header.key == key;
  };
  if (!exists()) return nullptr;
  auto pages = map(std::move(file), {offset, kPageBytes + header.size});
  // It may have been freed before the mapping locked it.
  return pages && exists() ? pages : nullptr;
}

Pages::~Pages() {
  munmap(mapping_, range_.size);
  file_->release(range_);
}

}  // namespace rocproxy::sim
