// Records the commands that rocSHMEM's reverse-offload proxy takes from the GPU's rings.
#pragma once

namespace rocproxy::shmem {

// Starts to watch for rocSHMEM. Needs the adopted API tables.
void hook();

// In a forked child.
void forget();

}  // namespace rocproxy::shmem
