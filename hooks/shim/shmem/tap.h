// Records the commands that rocSHMEM's reverse-offload proxy takes from the GPU's rings.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

#include "rocproxy/spool.h"

namespace rocproxy::shmem {

// The loaded object that holds rocSHMEM: the program itself, or a library.
struct Owner {
  uintptr_t base;    // what the loader added to its addresses
  const char* path;  // as the loader has it; empty for the program
  std::span<const ElfW(Phdr)> segments;
};

// Why a listener is told of an owner: it is new, or an allocation has the size of one of these.
enum class Occasion : uint8_t { kSeen, kHeap, kRings };

// For the parts that follow rocSHMEM's host calls. Any of these may be null.
struct Listener {
  // When an owner is first seen, which may be before MPI is loaded. Then again inside each
  // allocation that can be rocSHMEM's heap or rings: its table of MPI functions is filled by then,
  // and the proxy's threads do not exist yet. It comes for every backend and every build, so also
  // where the rings cannot be tapped and the MPI calls are all there is to see.
  void (*found)(const Owner& owner, Occasion occasion);
  // On the poll thread, for each element that has a record, before rocSHMEM has it.
  void (*picked_up)(const spool::ShmemElementRecord& record);
};

// Call it before `hook`.
void listen(const Listener& listener);

// Starts to watch for rocSHMEM. Needs the adopted API tables.
void hook();

// What the last Shmem event said.
spool::Shmem recognised();

// True on the progress thread of a tapped rocSHMEM, whose MPI calls only repeat the elements.
bool is_progress_thread() noexcept;

// Records that the element with this index is done. For the progress thread.
void record_completion(uint64_t index) noexcept;

// In a forked child.
void forget();

}  // namespace rocproxy::shmem
