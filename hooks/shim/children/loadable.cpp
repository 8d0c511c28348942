#include "children/loadable.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "children/inheritance.h"
#include "children/text.h"

namespace rocproxy::children {
namespace {

constexpr int kMostInterpreters = 4;  // as in the kernel

bool changes_identity(const struct stat& file) {
  if (geteuid() != getuid() || getegid() != getgid()) return true;
  const bool asks_to = ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
                       ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid());
  return asks_to && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
}

Preloading check_loader(int file, const Elf64_Ehdr& header) {
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return Preloading::kFails;
  for (unsigned number = 0; number < header.e_phnum; ++number) {
    Elf64_Phdr segment{};
    const auto offset = static_cast<off_t>(header.e_phoff + number * sizeof segment);
    if (pread(file, &segment, sizeof segment, offset) <= 0) break;
    if (segment.p_type != PT_INTERP) continue;
    char loader[512] = {};
    if (pread(file, loader, sizeof loader - 1, static_cast<off_t>(segment.p_offset)) <= 0) break;
    return file_name(loader).starts_with("ld-musl") ? Preloading::kFails : Preloading::kWorks;
  }
  return Preloading::kIgnored;
}

Preloading check_path(int folder, const char* path, int interpreters_left);

Preloading check_content(int file, int interpreters_left) {
  char start[256] = {};
  if (pread(file, start, sizeof start - 1, 0) <= 0) return Preloading::kWorks;
  if (std::memcmp(start, ELFMAG, SELFMAG) == 0) {
    Elf64_Ehdr header;
    std::memcpy(&header, start, sizeof header);
    return check_loader(file, header);
  }
  if (std::memcmp(start, "#!", 2) != 0 || interpreters_left == 0) return Preloading::kWorks;
  char* interpreter = start + 2 + std::strspn(start + 2, " \t");
  interpreter[std::strcspn(interpreter, " \t\n")] = '\0';
  return check_path(AT_FDCWD, interpreter, interpreters_left - 1);
}

Preloading check_path(int folder, const char* path, int interpreters_left) {
  struct stat status = {};
  if (fstatat(folder, path, &status, AT_EMPTY_PATH) != 0 || !S_ISREG(status.st_mode))
    return Preloading::kWorks;
  if (changes_identity(status)) return Preloading::kIgnored;
  if (*path == '\0') return check_content(folder, interpreters_left);
  // The loader has no loader of its own, yet it preloads when it is run as a program.
  if (file_name(path).starts_with("ld-linux")) return Preloading::kWorks;
  const int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return Preloading::kWorks;
  const Preloading preloading = check_content(file, interpreters_left);
  close(file);
  return preloading;
}

}  // namespace

Preloading preloading_into(const Program& program) {
  if (!program.is_in_search_path || std::strchr(program.path, '/') != nullptr) {
    return check_path(program.folder, program.path, kMostInterpreters);
  }
  const char* search_path = look_up("PATH");
  for (std::string_view rest = search_path != nullptr ? search_path : "/bin:/usr/bin";
       !rest.empty();) {
    const std::string_view folder = take_item(rest, ":");
    char path[PATH_MAX];
    (Text(path) << (folder.empty() ? "." : folder) << "/" << program.path).finish();
    if (access(path, X_OK) == 0) return check_path(AT_FDCWD, path, kMostInterpreters);
  }
  return Preloading::kWorks;
}

}  // namespace rocproxy::children
