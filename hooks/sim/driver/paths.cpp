#include "driver/paths.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.h"
#include "base/file_limit.h"
#include "driver/driver.h"

namespace rocproxy::sim {
namespace {

constexpr mode_t kFolderMark = S_ISVTX | S_IRUSR;  // a mode that no ordinary file has

int open_text(const std::string& text, mode_t mode) {
  if (!fits_file_limit(text.size())) return fail(EFBIG);
  Descriptor file(memfd_create("rocproxy-sim-sysfs", MFD_CLOEXEC));
  if (!file) return -1;
  if (pwrite(file.get(), text.data(), text.size(), 0) < 0) return fail(ENOMEM);
  fchmod(file.get(), mode);
  return file.release();
}

}  // namespace

bool is_simulated(const char* path) {
  // The headers promise the compiler that no caller passes null, but some do, and expect EFAULT.
  const char* volatile unpromised = path;
  return unpromised != nullptr && Sysfs::covers(path);
}

const Sysfs::Entry* find_entry(const std::string& path) {
  const Driver* driver = Driver::get();
  return driver != nullptr ? driver->sysfs().find(path) : nullptr;
}

int open_entry(const Sysfs::Entry& entry, int flags) {
  const bool writes = (flags & O_ACCMODE) != O_RDONLY;
  if (S_ISLNK(entry.mode)) return fail(ELOOP);
  if (S_ISDIR(entry.mode)) return writes ? fail(EISDIR) : open_text(entry.path, kFolderMark);
  if ((flags & O_DIRECTORY) != 0) return fail(ENOTDIR);
  if (S_ISCHR(entry.mode)) return Driver::get()->open_device();
  return writes ? fail(EACCES) : open_text(entry.text, entry.mode);
}

bool may_be_folder(mode_t mode, nlink_t links) {
  return mode == (S_IFREG | kFolderMark) && links == 0;
}

const Sysfs::Entry* folder_of(int fd) {
  const int error = errno;
  struct stat status {};
  std::array<char, 256> path{};
  // Not fstat, which asks this function.
  const bool is_ours = fd >= 0 && syscall(SYS_fstat, fd, &status) == 0 &&
                       may_be_folder(status.st_mode, status.st_nlink) &&
                       pread(fd, path.data(), path.size() - 1, 0) > 0;
  const Sysfs::Entry* entry = is_ours ? find_entry(path.data()) : nullptr;
  errno = error;
  return entry;
}

}  // namespace rocproxy::sim
