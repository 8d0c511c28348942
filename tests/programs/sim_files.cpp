// Prints what each of libc's ways of asking says about the paths that are given.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

// What programs built with glibc before 2.33 call, and what fortified ones do.
extern "C" int old_stat(int, const char*, struct stat*);
extern "C" int old_fstatat(int, int, const char*, struct stat*, int);
extern "C" int __open_2(const char*, int);
extern "C" char* __realpath_chk(const char*, char*, size_t);
asm(".symver old_stat, __xstat64@GLIBC_2.2.5");
asm(".symver old_fstatat, __fxstatat@GLIBC_2.4");

namespace fs = std::filesystem;

char type_of(int result, unsigned mode) {
  if (result != 0) return errno == ENOENT ? '-' : '!';
  return S_ISDIR(mode) ? 'd' : S_ISCHR(mode) ? 'c' : S_ISLNK(mode) ? 'l' : 'f';
}

// A letter from each spelling of stat.
std::string types_of(const char* path) {
  std::string types;
  struct stat status {};
  struct stat64 large {};
  struct statx extended {};
  const auto note = [&](int result, const auto& mode) { types += type_of(result, mode); };
  note(stat(path, &status), status.st_mode);
  note(stat64(path, &large), large.st_mode);
  note(fstatat(AT_FDCWD, path, &status, 0), status.st_mode);
  note(old_stat(1, path, &status), status.st_mode);
  note(old_fstatat(1, AT_FDCWD, path, &status, 0), status.st_mode);
  note(statx(AT_FDCWD, path, 0, STATX_TYPE, &extended), extended.stx_mode);
  note(lstat(path, &status), status.st_mode);
  return types;
}

int count_files(const char* path) {
  int files = 0;
  std::error_code error;
  for (const auto& entry : fs::recursive_directory_iterator(path, error)) {
    files += entry.is_regular_file();
  }
  return files;
}

int main(int count, char** paths) {
  for (int i = 1; i < count; ++i) {
    const char* path = paths[i];
    char real[PATH_MAX];
    dirent** entries = nullptr;
    std::printf("%s %d%d%d %s %d %d\n", types_of(path).c_str(), access(path, R_OK) == 0,
                faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0, __open_2(path, O_RDONLY) >= 0,
                __realpath_chk(path, real, sizeof real) ? real : "-",
                scandir(path, &entries, nullptr, alphasort), count_files(path));
  }
}
