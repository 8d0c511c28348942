// The vtable of rocshmem::MPITransport. Of its n slots:
//
//   2          initTransport, which starts the progress thread
//   3          finalizeTransport, which joins it
//   5 .. n-12  barrier and the other collectives   \   the handlers: the progress thread calls one
//   n-11 ..    putMem, getMem, amoFOP, amoFCAS      >  for each element, in the order of pickup
//   n-6        quiet                               /
//   n-5        progress, once for each turn of that thread
//   n-1        insertRequest, on the poll thread, once for each element
#pragma once

#include <cstddef>

namespace rocproxy::shmem::transport {

inline constexpr size_t kV2Slots = 23;
inline constexpr size_t kFewestSlots = 21;
inline constexpr size_t kMostSlots = 23;

inline constexpr size_t kInitSlot = 2;
inline constexpr size_t kFinalizeSlot = 3;
inline constexpr size_t kFirstHandler = 5;
// Counted from the vtable's end.
inline constexpr size_t kPutFromEnd = 11;
inline constexpr size_t kGetFromEnd = 10;
inline constexpr size_t kLastAtomicFromEnd = 8;
inline constexpr size_t kQuietFromEnd = 6;
inline constexpr size_t kProgressFromEnd = 5;

}  // namespace rocproxy::shmem::transport
