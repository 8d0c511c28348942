// Puts our functions between rocSHMEM and MPI, by changing data and no code.
#pragma once

#include "elf/object.h"

namespace rocproxy::shmem::mpi {

enum class Allocation : uint8_t { kHeap, kRings };

// Call it inside each allocation that may be the heap or the rings of a rocSHMEM that is starting:
// its table of MPI functions is filled by then, and the proxy's threads do not exist yet.
void hook(const elf::Object& owner, Allocation allocation);

}  // namespace rocproxy::shmem::mpi
