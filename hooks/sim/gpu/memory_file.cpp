#include "gpu/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <string>

#include "base/file_limit.h"

namespace rocproxy::sim {
namespace {

using Range = MemoryFile::Range;

constexpr Range kWholeFile{0, 0};  // to a lock, the size 0 means that there is no end
constexpr Range kFirstByte{0, 1};  // only the owner locks it

struct flock lock_of(short type, Range range) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(range.offset);
  lock.l_len = static_cast<off_t>(range.size);
  return lock;
}

// It never waits, so no process can hold up another.
bool set_lock(int fd, short type, Range range) {
  struct flock lock = lock_of(type, range);
  return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

// One of the locks that others have on a range.
std::optional<Range> find_lock(int fd, Range range) {
  struct flock lock = lock_of(F_WRLCK, range);
  if (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK) return std::nullopt;
  return Range{static_cast<uint64_t>(lock.l_start), static_cast<uint64_t>(lock.l_len)};
}

uint64_t size_of_file(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}

std::byte* map_range(int fd, Range range) {
  void* host = mmap(nullptr, range.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                    static_cast<off_t>(range.offset));
  if (host == MAP_FAILED) return nullptr;
  madvise(host, range.size, MADV_DONTFORK);
  madvise(host, range.size, MADV_DONTDUMP);  // a core dump would fill in every untouched page
  return static_cast<std::byte*>(host);
}

}  // namespace

Descriptor MemoryFile::reopen(int fd, int flags) {
  const std::string path = "/proc/self/fd/" + std::to_string(fd);
  return Descriptor(open(path.c_str(), flags | O_CLOEXEC));
}

std::optional<Range> MemoryFile::append(uint64_t size) {
  const uint64_t end = size_ + size;
  if (!fits_file_limit(end) || ftruncate(fd(), static_cast<off_t>(end)) != 0) return std::nullopt;
  return Range{std::exchange(size_, end), size};
}

bool MemoryFile::begin_sharing() {
  is_shared_ = is_shared_ || set_lock(fd(), F_RDLCK, kWholeFile);
  return is_shared_;
}

std::byte* MemoryFile::map(Range range) const {
  if (is_ours()) return map_range(fd(), range);
  if (range.offset + range.size > size_of_file(fd())) return nullptr;
  // The mapping keeps the file open, and so keeps its lock.
  const Descriptor own = reopen(fd(), O_RDWR);
  return own && set_lock(own.get(), F_RDLCK, range) ? map_range(own.get(), range) : nullptr;
}

void MemoryFile::release(Range range) {
  if (!is_ours()) {
    discard_if_unused(range);
  } else if (!is_shared_) {
    discard(range);
  } else {
    set_lock(fd(), F_UNLCK, range);
    if (!discard_if_unused(range)) lent_.push_back(range);
  }
}

void MemoryFile::sweep() {
  std::erase_if(lent_, [this](Range range) { return discard_if_unused(range); });
  if (is_ours() || owner_has_died_ || find_lock(fd(), kFirstByte)) return;
  owner_has_died_ = true;
  discard_unused_parts({0, size_of_file(fd())});
}

bool MemoryFile::discard_if_unused(Range range) const {
  if (!set_lock(fd(), F_WRLCK, range)) return false;
  discard(range);
  // The owner locks it again, so that its locks merge and their number stays small.
  set_lock(fd(), is_ours() ? F_RDLCK : F_UNLCK, range);
  return true;
}

void MemoryFile::discard_unused_parts(Range whole) const {
  std::vector<Range> parts{whole};
  while (!parts.empty()) {
    const Range part = parts.back();
    parts.pop_back();
    if (part.size == 0 || discard_if_unused(part)) continue;
    const auto used = find_lock(fd(), part);
    if (!used) continue;
    const uint64_t end = part.offset + part.size;
    const uint64_t used_end = used->size == 0 ? end : used->offset + used->size;
    if (used->offset > part.offset) parts.push_back({part.offset, used->offset - part.offset});
    if (used_end < end) parts.push_back({used_end, end - used_end});
  }
}

void MemoryFile::discard(Range range) const {
  fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(range.offset),
            static_cast<off_t>(range.size));
}

}  // namespace rocproxy::sim
