// --shmem-api: the only code that changes a program's instructions. The launcher decodes and moves
// them (rocproxy/capture/shmem/patches.py); here they are only compared and copied.
#pragma once

#include "elf/object.h"

namespace rocproxy::shmem::patches {

// Call it while rocSHMEM starts, when no thread can be in one of its host calls.
void apply(const elf::Object& owner);

}  // namespace rocproxy::shmem::patches
