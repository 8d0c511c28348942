// With ROCPROXY_SHMEM_API=1 the launcher plans patches, at the socket `planner` beside the spools.
// The shim sends a request, and reads a ShmemPlan, its ShmemPatches and its text.
#pragma once

#include <cstdint>

namespace rocproxy::shmem {

inline constexpr uint32_t kMaxShmemPatches = 4096;

struct ShmemPlanRequest {
  uint64_t base;   // what the loader added to the object's addresses
  uint64_t stubs;  // where the stubs will lie, one after the other
  uint64_t thunk;  // where a stub goes once it has pushed the number of its patch
  uint8_t path[4096];
};

struct ShmemPlan {  // text: a sentence on what is left unpatched, if anything is
  uint32_t patches;
  uint32_t text_bytes;
};

enum class ShmemPatchRole : uint32_t { kCall, kNotifyThread, kNotifyStatus };

struct ShmemPatch {
  uint64_t address;
  uint64_t resume;  // the moved instructions, within the stub
  ShmemPatchRole role;
  uint32_t original_bytes;
  uint8_t original[19];  // what must be at the address
  uint8_t jump[5];       // what replaces the first of that
  uint8_t stub[64];
  uint8_t symbol[256];  // ends with NUL
};

}  // namespace rocproxy::shmem
