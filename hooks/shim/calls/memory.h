// Where the memory lies that a call copies, fills or allocates.
//
// The HSA runtime knows what it has allocated. It cannot tell managed memory, virtual memory, or
// memory that the program has registered from memory that HIP has pinned for one copy. So those
// three are listed here.
#pragma once

#include <cstdint>

#include "rocproxy/spool.h"

namespace rocproxy::calls::memory {

struct Place {
  spool::HostMemory host = spool::HostMemory::kNone;  // kNone on a GPU
  int16_t gpu = -1;
  bool is_inside = false;  // the address is past the start of its allocation on a GPU
};

// Memory that nobody knows is taken for pageable.
Place place_of(uint64_t address) noexcept;

void list(uint64_t address, uint64_t bytes, spool::HostMemory host) noexcept;

// Removes what overlaps these bytes.
void unlist(uint64_t address, uint64_t bytes) noexcept;

// In a forked child.
void forget() noexcept;

}  // namespace rocproxy::calls::memory
