// The C library calls that ask about a path without opening it, which is how frameworks find out
// whether there is a GPU.

// Fortified headers define readlink() and realpath() inline.
#undef _FORTIFY_SOURCE

#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>

#include "base/next.h"
#include "driver/paths.h"

namespace rocproxy::sim {
namespace {

using Entry = Sysfs::Entry;
using Links = Sysfs::Links;

Links links_of(int flags) {
  return (flags & AT_SYMLINK_NOFOLLOW) != 0 ? Links::kKeep : Links::kFollow;
}

template <class Status>
int describe(const Entry& entry, Status* status) {
  *status = {};
  status->st_ino = entry.inode;
  status->st_mode = entry.mode;
  status->st_nlink = 1;
  status->st_rdev = entry.device;
  status->st_size = static_cast<off_t>(entry.text.size());
  status->st_blksize = kPageBytes;
  return 0;
}

int describe(const Entry& entry, struct statx* status) {
  *status = {};
  status->stx_mask = STATX_BASIC_STATS;
  status->stx_ino = entry.inode;
  status->stx_mode = static_cast<uint16_t>(entry.mode);
  status->stx_nlink = 1;
  status->stx_rdev_major = major(entry.device);
  status->stx_rdev_minor = minor(entry.device);
  status->stx_size = entry.text.size();
  status->stx_blksize = kPageBytes;
  return 0;
}

template <class Status>
bool may_be_folder(const Status* status) {
  return sim::may_be_folder(status->st_mode, status->st_nlink);
}

bool may_be_folder(const struct statx* status) {
  return sim::may_be_folder(status->stx_mode, status->stx_nlink);
}

// Corrects the status of a descriptor that stands for a folder.
template <class Status>
int corrected(int result, int fd, Status* status) {
  const Entry* folder = result == 0 && may_be_folder(status) ? folder_of(fd) : nullptr;
  return folder != nullptr ? describe(*folder, status) : result;
}

template <class Status, class Real>
int status_at(int folder, const char* path, Status* status, int flags, Real real) {
  const int result = at_path(folder, path, links_of(flags), real,
                             [&](const Entry& entry) { return describe(entry, status); });
  return (flags & AT_EMPTY_PATH) != 0 ? corrected(result, folder, status) : result;
}

template <class Real>
int access_at(int folder, const char* path, int mode, int flags, Real real) {
  return at_path(folder, path, links_of(flags), real, [&](const Entry& entry) {
    return (static_cast<mode_t>(mode) & ~(entry.mode & S_IRWXO)) == 0 ? 0 : fail(EACCES);
  });
}

template <class Real>
ssize_t read_link_at(int folder, const char* path, char* target, size_t size, Real real) {
  return at_path(folder, path, Links::kKeep, real, [&](const Entry& entry) {
    if (!S_ISLNK(entry.mode)) return fail<ssize_t>(EINVAL);
    return static_cast<ssize_t>(entry.text.copy(target, size));
  });
}

template <class Real>
char* real_path(const char* path, char* result, Real real) {
  return at_path(AT_FDCWD, path, Links::kFollow, real, [&](const Entry& entry) {
    if (result == nullptr) return strdup(entry.path.c_str());
    return static_cast<char*>(std::memcpy(result, entry.path.c_str(), entry.path.size() + 1));
  });
}

// `ls -l` complains if it cannot ask for them.
template <class Real>
ssize_t without_attributes(const char* path, Real real) {
  return at_path(AT_FDCWD, path, Links::kKeep, real, [](const Entry&) { return fail(ENOTSUP); });
}

}  // namespace
}  // namespace rocproxy::sim

namespace sim = rocproxy::sim;

// Each glibc has only some of stat's spellings for us to call: programs built before 2.33 use those
// with an x, which take a version first. Where it has none, the system call stands in.
#define SIM_CALL(name, fallback, ...) \
  (SIM_FOUND(name) != nullptr ? SIM_FOUND(name)(__VA_ARGS__) : static_cast<int>(fallback))

#define SIM_STAT_AT(name, parameters, folder, flags, ...)                                       \
  SIM_EXPORT int name parameters noexcept {                                                     \
    return sim::status_at(folder, path, status, flags, [&](const char* real) {                  \
      return SIM_CALL(name, syscall(SYS_newfstatat, folder, real, status, flags), __VA_ARGS__); \
    });                                                                                         \
  }

#define SIM_FSTAT(name, parameters, ...)                                                   \
  SIM_EXPORT int name parameters noexcept {                                                \
    return sim::corrected(SIM_CALL(name, syscall(SYS_fstat, fd, status), __VA_ARGS__), fd, \
                          status);                                                         \
  }

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): they are glibc's names
#define SIM_STATS(bits)                                                                            \
  SIM_STAT_AT(stat##bits, (const char* path, struct stat##bits* status), AT_FDCWD, 0, real,        \
              status)                                                                              \
  SIM_STAT_AT(lstat##bits, (const char* path, struct stat##bits* status), AT_FDCWD,                \
              AT_SYMLINK_NOFOLLOW, real, status)                                                   \
  SIM_STAT_AT(fstatat##bits, (int fd, const char* path, struct stat##bits* status, int flags), fd, \
              flags, fd, real, status, flags)                                                      \
  SIM_FSTAT(fstat##bits, (int fd, struct stat##bits* status), fd, status)                          \
  SIM_STAT_AT(__xstat##bits, (int version, const char* path, struct stat##bits* status), AT_FDCWD, \
              0, version, real, status)                                                            \
  SIM_STAT_AT(__lxstat##bits, (int version, const char* path, struct stat##bits* status),          \
              AT_FDCWD, AT_SYMLINK_NOFOLLOW, version, real, status)                                \
  SIM_STAT_AT(__fxstatat##bits,                                                                    \
              (int version, int fd, const char* path, struct stat##bits* status, int flags), fd,   \
              flags, version, fd, real, status, flags)                                             \
  SIM_FSTAT(__fxstat##bits, (int version, int fd, struct stat##bits* status), version, fd, status) \
  [[gnu::constructor]] static void find_stat##bits##_functions() {                                 \
    SIM_NEXT(stat##bits);                                                                          \
    SIM_NEXT(lstat##bits);                                                                         \
    SIM_NEXT(fstatat##bits);                                                                       \
    SIM_NEXT(fstat##bits);                                                                         \
    SIM_NEXT(__xstat##bits);                                                                       \
    SIM_NEXT(__lxstat##bits);                                                                      \
    SIM_NEXT(__fxstatat##bits);                                                                    \
    SIM_NEXT(__fxstat##bits);                                                                      \
    dlerror(); /* the program must not find the error of one that is missing */                    \
  }

SIM_STATS()
SIM_STATS(64)

SIM_EXPORT int statx(int fd, const char* path, int flags, unsigned mask,
                     struct statx* status) noexcept {
  return sim::status_at(fd, path, status, flags, [&](const char* real) {
    return SIM_NEXT(statx)(fd, real, flags, mask, status);
  });
}

SIM_EXPORT int access(const char* path, int mode) noexcept {
  return sim::access_at(AT_FDCWD, path, mode, 0, [&](const char* real) {
    return SIM_CALL(access, syscall(SYS_access, real, mode), real, mode);
  });
}

SIM_EXPORT int euidaccess(const char* path, int mode) noexcept {
  return sim::access_at(AT_FDCWD, path, mode, 0,
                        [&](const char* real) { return SIM_NEXT(euidaccess)(real, mode); });
}

SIM_EXPORT int eaccess(const char* path, int mode) noexcept { return euidaccess(path, mode); }

SIM_EXPORT int faccessat(int fd, const char* path, int mode, int flags) noexcept {
  return sim::access_at(fd, path, mode, flags, [&](const char* real) {
    return SIM_NEXT(faccessat)(fd, real, mode, flags);
  });
}

SIM_EXPORT ssize_t readlink(const char* path, char* target, size_t size) noexcept {
  return sim::read_link_at(AT_FDCWD, path, target, size, [&](const char* real) {
    return SIM_CALL(readlink, syscall(SYS_readlink, real, target, size), real, target, size);
  });
}

SIM_EXPORT ssize_t readlinkat(int fd, const char* path, char* target, size_t size) noexcept {
  return sim::read_link_at(fd, path, target, size, [&](const char* real) {
    return SIM_NEXT(readlinkat)(fd, real, target, size);
  });
}

SIM_EXPORT ssize_t __readlink_chk(const char* path, char* target, size_t size, size_t room) {
  if (size <= room) return readlink(path, target, size);
  return SIM_NEXT(__readlink_chk)(path, target, size, room);
}

SIM_EXPORT ssize_t __readlinkat_chk(int fd, const char* path, char* target, size_t size,
                                    size_t room) {
  if (size <= room) return readlinkat(fd, path, target, size);
  return SIM_NEXT(__readlinkat_chk)(fd, path, target, size, room);
}

SIM_EXPORT char* canonicalize_file_name(const char* path) noexcept {
  return sim::real_path(path, nullptr,
                        [](const char* real) { return SIM_NEXT(canonicalize_file_name)(real); });
}

SIM_EXPORT char* realpath(const char* path, char* result) noexcept {
  // Before glibc 2.36, dlsym finds an old realpath, which cannot allocate its result.
  if (result == nullptr) return canonicalize_file_name(path);
  return sim::real_path(path, result,
                        [&](const char* real) { return SIM_NEXT(realpath)(real, result); });
}

SIM_EXPORT char* __realpath_chk(const char* path, char* result, size_t room) {
  return room >= PATH_MAX ? realpath(path, result) : SIM_NEXT(__realpath_chk)(path, result, room);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

SIM_EXPORT ssize_t getxattr(const char* path, const char* name, void* value, size_t size) noexcept {
  return sim::without_attributes(
      path, [&](const char* real) { return SIM_NEXT(getxattr)(real, name, value, size); });
}

SIM_EXPORT ssize_t lgetxattr(const char* path, const char* name, void* value,
                             size_t size) noexcept {
  return sim::without_attributes(
      path, [&](const char* real) { return SIM_NEXT(lgetxattr)(real, name, value, size); });
}

SIM_EXPORT ssize_t llistxattr(const char* path, char* names, size_t size) noexcept {
  return sim::without_attributes(
      path, [&](const char* real) { return SIM_NEXT(llistxattr)(real, names, size); });
}

[[gnu::constructor]] static void find_status_functions() {
  SIM_NEXT(statx);
  SIM_NEXT(access);
  SIM_NEXT(euidaccess);
  SIM_NEXT(faccessat);
  SIM_NEXT(readlink);
  SIM_NEXT(readlinkat);
  SIM_NEXT(canonicalize_file_name);
  SIM_NEXT(realpath);
  SIM_NEXT(getxattr);
  SIM_NEXT(lgetxattr);
  SIM_NEXT(llistxattr);
}
