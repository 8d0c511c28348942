// Whether the loader will preload our libraries into a program. It does not for one that is static,
// setuid, or built for another machine or libc. It is safe between vfork and exec.
#pragma once

namespace rocproxy::children {

// A program, as one of the exec functions names it.
struct Program {
  int folder;  // as for openat. With an empty path, it is the program itself
  const char* path;
  bool is_in_search_path = false;  // as for execvp
};

enum class Preloading {
  kWorks,    // also when that cannot be told, as for a file that cannot be read
  kIgnored,  // a static or setuid program, whose children may still load our libraries
  kFails,    // a program for another machine or libc
};

Preloading preloading_into(const Program& program);

}  // namespace rocproxy::children
