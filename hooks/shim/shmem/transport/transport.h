// Puts our hooks in the vtable of rocshmem::MPITransport, and starts and stops their recording.
#pragma once

#include <cstdint>
#include <span>

#include "elf/object.h"
#include "rocproxy/spool.h"
#include "shmem/transport/slots.h"

namespace rocproxy::shmem::transport {

// Puts the hooks in `vtable`, unless they are there, and readies them for `shmem`. The transport's
// threads must not run yet. False if that failed, and then nothing is recorded.
[[nodiscard]] bool tap(const elf::Object& owner, std::span<void*> vtable,
                       const spool::Shmem& shmem);

// Makes the hooks do nothing but forward, for a transport that is about to start.
void leave_alone();

// Whether the hooks are in this vtable.
bool is_tapped(std::span<void* const> vtable);

// In a forked child.
void forget();

}  // namespace rocproxy::shmem::transport
