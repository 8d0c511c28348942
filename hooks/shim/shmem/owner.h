// The loaded object that holds rocSHMEM: the program itself, or a library.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace rocproxy::shmem {

struct Owner {
  uintptr_t base;    // what the loader added to its addresses
  const char* path;  // as the loader has it; empty for the program
  std::span<const ElfW(Phdr)> segments;
};

}  // namespace rocproxy::shmem
