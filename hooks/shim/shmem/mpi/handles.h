// Tells rocSHMEM's communicators and windows from the application's, which may share its object.
//
// rocSHMEM starts by duplicating the communicator that it is given. That copy is its own, and so is
// all that is made from it, which the application never sees.
#pragma once

#include <cstdint>

namespace rocproxy::shmem::mpi {

// Open MPI's handles are pointers and MPICH's are ints. The low half is all that both define.
using Handle = uint32_t;

class Handles {
 public:
  void add(Handle handle, uint64_t base);
  void remove(Handle handle);
  void clear();

  // A window's base address; null for a handle that is not among these.
  [[nodiscard]] const uint64_t* find(Handle handle) const noexcept;
  [[nodiscard]] bool is_empty() const noexcept;

 private:
  static constexpr uint32_t kMost = 4096;
  // Mutable for atomic loads.
  mutable Handle handles_[kMost] = {};  // 0 where unused
  mutable uint32_t used_ = 0;           // no slot above these has a handle
  uint64_t bases_[kMost] = {};
};

inline constinit Handles communicators;
inline constinit Handles windows;

// True on the thread that starts rocSHMEM, until that has made its communicator.
inline constinit thread_local bool is_starting = false;

}  // namespace rocproxy::shmem::mpi
