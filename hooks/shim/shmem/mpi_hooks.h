// Puts our functions between rocSHMEM and MPI, by changing data and no code.
#pragma once

#include "shmem/tap.h"

namespace rocproxy::shmem::mpi {

// Call it inside each allocation that may be the heap or the rings of a rocSHMEM that is starting.
void hook(const Owner& owner, Occasion occasion);

}  // namespace rocproxy::shmem::mpi
