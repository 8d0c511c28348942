// How the runtime maps a block of memory at an address of the program's choice: it exports the
// block from amdkfd as a descriptor, imports that into libdrm_amdgpu, and maps it there.
#pragma once

#include "abi/kfd.h"

namespace rocproxy::sim {

// What an exported descriptor holds, and what an amdgpu_bo_handle points at.
struct Ticket {
  int64_t pid;
  uint64_t handle;
};

// Returns 0 or an errno value. The descriptor means something in this process only.
int export_block(kfd::ExportDmabuf& request);

}  // namespace rocproxy::sim
