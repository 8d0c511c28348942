#include "shmem/mpi/handles.h"

#include <algorithm>

#include "base/atomic.h"
#include "base/guest.h"
#include "spool/events.h"

namespace rocproxy::shmem::mpi {
namespace {

constinit Mutex changing;

}  // namespace

// The atomics are relaxed: whoever uses a handle got it from its maker, after `add`. They are there
// for `find`, which reads past the entries that other threads change.
void Handles::add(Handle handle, uint64_t base) {
  const Lock lock(changing);
  const uint32_t slot = std::find(handles_, handles_ + used_, 0) - handles_;
  if (slot == kMost) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "rocSHMEM has more than 4,096 MPI windows or communicators. Host calls on "
                      "the others are not recorded.");
    return;
  }
  bases_[slot] = base;
  shared(handles_[slot]).store(handle, kRelaxed);
  shared(used_).store(std::max(used_, slot + 1), kRelaxed);
}

void Handles::remove(Handle handle) {
  const Lock lock(changing);
  if (const uint64_t* base = find(handle)) shared(handles_[base - bases_]).store(0, kRelaxed);
}

const uint64_t* Handles::find(Handle handle) const noexcept {
  const uint32_t used = shared(used_).load(kRelaxed);
  for (uint32_t slot = 0; slot < used && handle != 0; ++slot) {
    if (shared(handles_[slot]).load(kRelaxed) == handle) return &bases_[slot];
  }
  return nullptr;
}

void Handles::clear() {
  const Lock lock(changing);
  shared(used_).store(0, kRelaxed);
}

bool Handles::is_empty() const noexcept {
  return std::all_of(handles_, handles_ + shared(used_).load(kRelaxed),
                     [](Handle& handle) { return shared(handle).load(kRelaxed) == 0; });
}

}  // namespace rocproxy::shmem::mpi
