// The C library calls through which the runtime reaches the driver's devices and files. libc is
// the one seam that all ROCm versions share. Every other path passes straight through.

// Fortified headers define open() inline.
#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <string_view>

#include "base/file_limit.h"
#include "base/next.h"
#include "driver/driver.h"

namespace rocproxy::sim {
namespace {

bool is_device(std::string_view path) {
  return path == "/dev/kfd" || path.starts_with("/dev/dri/renderD");
}

bool is_simulated(const char* path) {
  // The headers promise the compiler that no caller passes null, but some do, and expect EFAULT.
  const char* volatile unpromised = path;
  return unpromised != nullptr && (is_device(path) || Sysfs::covers(path));
}

int fail(int error) {
  errno = error;
  return -1;
}

int open_text(const std::string& text) {
  if (!fits_file_limit(text.size())) return fail(EFBIG);
  const int fd = memfd_create("rocproxy-sim-sysfs", MFD_CLOEXEC);
  if (fd < 0 || pwrite(fd, text.data(), text.size(), 0) >= 0) return fd;
  close(fd);
  return fail(ENOMEM);
}

int open_simulated(const char* path) {
  Driver* driver = Driver::get();
  if (driver == nullptr) return fail(ENOENT);
  if (is_device(path)) return driver->open_device();
  const std::string* text = driver->sysfs().file(path);
  return text != nullptr ? open_text(*text) : fail(ENOENT);
}

FILE* fopen_simulated(const char* path, const char* mode) {
  const int fd = open_simulated(path);
  return fd < 0 ? nullptr : fdopen(fd, mode);
}

mode_t mode_argument(int flags, va_list arguments) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return creates ? va_arg(arguments, mode_t) : 0;
}

[[gnu::constructor]] void find_file_functions() {
  SIM_NEXT(open);
  SIM_NEXT(fopen);
  SIM_NEXT(ioctl);
  SIM_NEXT(popen);
}

}  // namespace
}  // namespace rocproxy::sim

using rocproxy::sim::Driver;
using rocproxy::sim::is_simulated;

SIM_EXPORT int open(const char* path, int flags, ...) {
  if (is_simulated(path)) return rocproxy::sim::open_simulated(path);
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = rocproxy::sim::mode_argument(flags, arguments);
  va_end(arguments);
  return SIM_NEXT(open)(path, flags, mode);
}

SIM_EXPORT FILE* fopen(const char* path, const char* mode) {
  if (is_simulated(path)) return rocproxy::sim::fopen_simulated(path, mode);
  return SIM_NEXT(fopen)(path, mode);
}

// On a 64-bit system these are other names for the same functions.
SIM_EXPORT int open64(const char* path, int flags, ...) __attribute__((alias("open")));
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
