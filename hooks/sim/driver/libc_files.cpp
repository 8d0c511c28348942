// The C library calls through which the runtime reaches the driver's devices and files. libc is
// the one seam that all ROCm versions share. Every other path passes straight through.

// Fortified headers define open() inline.
#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <string_view>

#include "base/next.h"
#include "driver/driver.h"
#include "driver/paths.h"

namespace rocproxy::sim {
namespace {

template <class Real>
int open_at(int folder, const char* path, int flags, Real real) {
  const auto links = (flags & O_NOFOLLOW) != 0 ? Sysfs::Links::kKeep : Sysfs::Links::kFollow;
  return at_path(folder, path, links, real,
                 [flags](const Sysfs::Entry& entry) { return open_entry(entry, flags); });
}

FILE* open_stream(const Sysfs::Entry& entry, const char* mode) {
  const bool writes = std::string_view(mode).find_first_of("wa+") != std::string_view::npos;
  const int fd = open_entry(entry, writes ? O_RDWR : O_RDONLY);
  return fd < 0 ? nullptr : fdopen(fd, mode);
}

bool needs_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

mode_t mode_argument(int flags, va_list arguments) {
  return needs_mode(flags) ? va_arg(arguments, mode_t) : 0;
}

[[gnu::constructor]] void find_file_functions() {
  SIM_NEXT(open);
  SIM_NEXT(openat);
  SIM_NEXT(fopen);
  SIM_NEXT(ioctl);
  SIM_NEXT(popen);
}

}  // namespace
}  // namespace rocproxy::sim

namespace sim = rocproxy::sim;
using sim::Driver;

SIM_EXPORT int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = sim::mode_argument(flags, arguments);
  va_end(arguments);
  return sim::open_at(AT_FDCWD, path, flags,
                      [&](const char* real) { return SIM_NEXT(open)(real, flags, mode); });
}

SIM_EXPORT int openat(int fd, const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = sim::mode_argument(flags, arguments);
  va_end(arguments);
  return sim::open_at(fd, path, flags,
                      [&](const char* real) { return SIM_NEXT(openat)(fd, real, flags, mode); });
}

SIM_EXPORT FILE* fopen(const char* path, const char* mode) {
  return sim::at_path(
      AT_FDCWD, path, sim::Sysfs::Links::kFollow,
      [&](const char* real) { return SIM_NEXT(fopen)(real, mode); },
      [&](const sim::Sysfs::Entry& entry) { return sim::open_stream(entry, mode); });
}

// Fortified programs call these, which end one that has left out the mode.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): they are glibc's names
SIM_EXPORT int __open_2(const char* path, int flags) {
  return sim::needs_mode(flags) ? SIM_NEXT(__open_2)(path, flags) : open(path, flags);
}

SIM_EXPORT int __openat_2(int fd, const char* path, int flags) {
  return sim::needs_mode(flags) ? SIM_NEXT(__openat_2)(fd, path, flags) : openat(fd, path, flags);
}

// On a 64-bit system these are other names for the same functions.
SIM_EXPORT int __open64_2(const char* path, int flags) __attribute__((alias("__open_2")));
SIM_EXPORT int __openat64_2(int fd, const char* path, int flags)
    __attribute__((alias("__openat_2")));
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
SIM_EXPORT int open64(const char* path, int flags, ...) __attribute__((alias("open")));
SIM_EXPORT int openat64(int fd, const char* path, int flags, ...) __attribute__((alias("openat")));
SIM_EXPORT FILE* fopen64(const char* path, const char* mode)
    __attribute__((alias("fopen"), malloc));

SIM_EXPORT int ioctl(int fd, unsigned long request, ...) noexcept {
  namespace kfd = rocproxy::sim::kfd;
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);

  Driver* driver = _IOC_TYPE(request) == kfd::kIoctlType ? Driver::existing() : nullptr;
  if (driver == nullptr || !driver->is_device(fd)) return SIM_NEXT(ioctl)(fd, request, argument);
  // The number alone tells requests apart: their sizes change between releases.
  const int error = driver->ioctl(static_cast<kfd::Request>(_IOC_NR(request)), argument);
  return error == 0 ? 0 : rocproxy::sim::fail(error);
}

// ROCm 5's rocminfo asks lsmod whether the driver is loaded; later ones read sysfs.
SIM_EXPORT FILE* popen(const char* command, const char* mode) {
  const bool asks_for_driver = std::string_view(command) == "lsmod | grep amdgpu";
  return SIM_NEXT(popen)(asks_for_driver ? "echo amdgpu" : command, mode);
}
