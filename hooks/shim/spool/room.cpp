#include "spool/room.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>

#include "base/atomic.h"

namespace rocproxy::spool {
namespace {

// A tenth of the file system is kept free. On a disk, these two sizes cap that reserve. The first
// is small, so that a program can still be traced on a disk that is nearly full.
constexpr uint64_t kReserveShare = 10;
constexpr uint64_t kBasicReserve = uint64_t{64} << 20;
constexpr uint64_t kBacklogReserve = uint64_t{1} << 30;
// Asking about memory takes several files, so one answer serves for this many chunks.
constexpr int kChunksPerMemoryCheck = 8;

// Where a version of control groups keeps its figures on memory.
struct ControlGroups {
  const char* line_start;  // in /proc/self/cgroup, before the group's path
  const char* root;
  const char* limit_file;
  const char* usage_file;
  const char* cache_keys[2];  // in memory.stat: what the kernel can reclaim
};

constexpr ControlGroups kControlGroups[] = {
    {"0::/",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     {"\nactive_file ", "\ninactive_file "}},
    {":memory:/",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_active_file ", "\ntotal_inactive_file "}},
};

std::atomic<int> chunks_until_memory_check{0};  // relaxed: it orders nothing

// The start of one of the kernel's text files. It is empty if the file cannot be read.
class Text {
 public:
  Text(const char* root, std::string_view folder, const char* name) {
    std::snprintf(text_, sizeof text_, "%s/%.*s/%s", root, static_cast<int>(folder.size()),
                  folder.data(), name);
    const int descriptor = open(text_, O_RDONLY | O_CLOEXEC);
    const ssize_t length = descriptor >= 0 ? read(descriptor, text_, sizeof text_ - 1) : 0;
    if (descriptor >= 0) close(descriptor);
    text_[std::max<ssize_t>(length, 0)] = '\0';
  }

  // The rest of the line after `key`.
  [[nodiscard]] std::optional<std::string_view> after(const char* key) const {
    const char* found = std::strstr(text_, key);
    if (found == nullptr) return std::nullopt;
    found += std::strlen(key);
    return std::string_view(found, std::strcspn(found, "\n"));
  }

  // The number after `key`, or 0 if there is none.
  [[nodiscard]] uint64_t number(const char* key = "") const {
    const std::optional<std::string_view> rest = after(key);
    return rest ? std::strtoull(rest->data(), nullptr, 10) : 0;
  }

 private:
  char text_[2048];
};

bool machine_has_memory() {
  const Text figures("/proc", "", "meminfo");
  return figures.number("MemAvailable:") >= figures.number("MemTotal:") / kReserveShare;
}

bool group_has_memory(const ControlGroups& groups, std::string_view group) {
  const uint64_t limit = Text(groups.root, group, groups.limit_file).number();
  if (limit == 0) return true;  // it has none
  const uint64_t usage = Text(groups.root, group, groups.usage_file).number();
  const Text figures(groups.root, group, "memory.stat");
  uint64_t cache = 0;
  for (const char* key : groups.cache_keys) cache += figures.number(key);
  return usage - std::min(usage, cache) <= limit - limit / kReserveShare;
}

// A spool in memory counts against the limit of the program's container or job, past which the
// kernel kills the program. The limit may be on any group above the program's own.
bool groups_have_memory() {
  const Text memberships("/proc", "self", "cgroup");
  for (const ControlGroups& groups : kControlGroups) {
    const std::optional<std::string_view> own = memberships.after(groups.line_start);
    if (!own) continue;
    for (std::string_view group = *own;;) {
      if (!group_has_memory(groups, group)) return false;
      if (group.empty()) break;
      const size_t slash = group.rfind('/');
      group = {group.data(), slash == std::string_view::npos ? 0 : slash};
    }
  }
  return true;
}

bool has_memory() {
  if (chunks_until_memory_check.fetch_sub(1, kRelaxed) > 0) return true;
  const bool has_enough = machine_has_memory() && groups_have_memory();
  chunks_until_memory_check.store(has_enough ? kChunksPerMemoryCheck - 1 : 0, kRelaxed);
  return has_enough;
}

}  // namespace

bool has_room(int descriptor, uint64_t bytes, Need need) {
  struct statfs disk {};
  if (fstatfs(descriptor, &disk) != 0) return true;  // growing the file will tell
  const auto block = static_cast<uint64_t>(disk.f_frsize);
  const uint64_t reserve = std::min(disk.f_blocks * block / kReserveShare,
                                    need == Need::kBasic ? kBasicReserve : kBacklogReserve);
  // A file system without a size reports no blocks at all.
  if (disk.f_blocks != 0 && disk.f_bavail * block < reserve + bytes) {
    errno = ENOSPC;
    return false;
  }
  const bool is_in_memory = disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC;
  if (need == Need::kBacklog && is_in_memory && !has_memory()) {
    errno = ENOMEM;
    return false;
  }
  return true;
}

}  // namespace rocproxy::spool
