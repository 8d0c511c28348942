// What stands in the vtable of rocshmem::MPITransport once it is tapped. Of its n slots:
//
//   2          initTransport, which starts the progress thread
//   3          finalizeTransport, which joins it
//   5 .. n-12  barrier and the other collectives   \   the handlers: the progress thread calls one
//   n-11 ..    putMem, getMem, amoFOP, amoFCAS      >  for each element, in the order of pickup
//   n-6        quiet                               /
//   n-5        progress, once for each turn of that thread
//   n-1        insertRequest, on the poll thread, once for each element
#pragma once

#include <cstdint>
#include <span>

#include "shmem/tap.h"

namespace rocproxy::shmem::transport {

inline constexpr size_t kInitSlot = 2;
inline constexpr size_t kV2Slots = 23;
inline constexpr size_t kFewestSlots = 21;
inline constexpr size_t kMostSlots = 23;

using PickupListener = decltype(Listener::picked_up);

// Puts the hooks in `vtable`, unless they are there, and readies them for `shmem`. The transport's
// threads must not run yet. False if that failed, and then nothing is recorded.
[[nodiscard]] bool tap(const Owner& owner, std::span<void*> vtable, const spool::Shmem& shmem,
                       PickupListener listener);

// Makes the hooks do nothing but forward, for a transport that is about to start.
void leave_alone();

// Whether the hooks are in this vtable.
bool is_tapped(std::span<void* const> vtable);

// In a forked child.
void forget();

}  // namespace rocproxy::shmem::transport
