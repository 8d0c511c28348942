// The rocSHMEM stand-in as one translation unit, which compiles in a third of the time.
#include "../../examples/shmem_standin/host.cpp"
#include "../../examples/shmem_standin/ipc_backend.cpp"
#include "../../examples/shmem_standin/ro_backend.cpp"
#include "../../examples/shmem_standin/transport.cpp"

// Most tests are of the rings, so they get them unless they ask for the other backend.
[[gnu::constructor]] static void prefer_rings() { setenv("ROCSHMEM_BACKEND", "ro", 0); }
