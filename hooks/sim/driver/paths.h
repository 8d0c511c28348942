// What the replaced C library functions share: telling the driver's paths from all others.
//
// A simulated folder that has been opened is a nameless file, which holds the folder's path. Linux
// refuses a path relative to it with ENOTDIR, so other calls cost nothing until they have failed.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <optional>
#include <string>
#include <type_traits>

#include "driver/sysfs.h"

namespace rocproxy::sim {

// Sets errno, and returns what a function of this type returns when it fails.
template <class Result = int>
Result fail(int error) {
  errno = error;
  if constexpr (std::is_pointer_v<Result>) {
    return nullptr;
  } else {
    return -1;
  }
}

bool is_simulated(const char* path);

// The entry at a resolved path, or null.
const Sysfs::Entry* find_entry(const std::string& path);

// Returns a descriptor, or -1 and errno.
int open_entry(const Sysfs::Entry& entry, int flags);

// Whether this may be the status of a simulated folder's descriptor.
bool may_be_folder(mode_t mode, nlink_t links);
// The simulated folder that `fd` stands for, or null. It leaves errno as it is.
const Sysfs::Entry* folder_of(int fd);

// Calls `simulated` with the entry that a path names, or `real` with a path if it is not ours.
template <class Real, class Simulated>
auto at_path(int folder, const char* path, Sysfs::Links links, Real real, Simulated simulated) {
  using Result = decltype(real(path));
  std::string start;
  if (!is_simulated(path)) {
    const Result result = real(path);
    if constexpr (std::is_pointer_v<Result>) {
      return result;
    } else {
      const Sysfs::Entry* base = result == -1 && errno == ENOTDIR ? folder_of(folder) : nullptr;
      if (base == nullptr || *path == '/') return result;
      start = base->path + "/";
    }
  }
  const std::string resolved = Sysfs::resolve(start + path, links);
  if (!Sysfs::covers(resolved)) return real(resolved.c_str());
  const Sysfs::Entry* entry = find_entry(resolved);
  return entry != nullptr ? Result{simulated(*entry)} : fail<Result>(ENOENT);
}

}  // namespace rocproxy::sim
