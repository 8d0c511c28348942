// The hook on rocSHMEM's poll thread, which takes each element from its ring.
#pragma once

#include <cstdint>

namespace rocproxy::shmem::pickups {

// Stands in for insertRequest.
void insert_request(void* self, const uint8_t* element, uint32_t queue);

// In a forked child.
void forget();

}  // namespace rocproxy::shmem::pickups
