#include "shmem/transport/transport.h"

#include <algorithm>
#include <array>

#include "base/guest.h"
#include "base/settings.h"
#include "elf/object.h"
#include "shmem/transport/pickups.h"
#include "shmem/transport/submits.h"
#include "shmem/transport/tapped.h"
#include "spool/events.h"

namespace rocproxy::shmem::transport {
namespace {

using spool::ChunkKind;
using spool::ShmemSnapshot;

alignas(64) constinit ShmemSnapshot unread_snapshot{};

ShmemSnapshot* open_snapshot() {
  spool::Chunk label{};
  label.kind = ChunkKind::kShmemSnapshot;
  spool::Writer writer;
  if (!writer.advance(label)) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "The spool had no room for rocSHMEM's counters, so commands may be missing "
                      "without being counted.");
    return &unread_snapshot;
  }
  auto* snapshot =
      std::construct_at(reinterpret_cast<ShmemSnapshot*>(writer.take(sizeof(ShmemSnapshot))));
  writer.commit();
  return snapshot;
}

void finalize(void* self) {
  original<decltype(&finalize)>(kFinalizeSlot)(self);
  // Relaxed, both: the progress thread was joined.
  state.has_progress_thread.store(false, kRelaxed);
  if (state.is_on) shared(state.snapshot->heartbeat).store(0, kRelaxed);
}

bool install(const elf::Object& owner, std::span<void*> vtable) {
  const size_t n = state.slots = vtable.size();
  std::ranges::copy(vtable, state.original);
  std::array<void*, kMostSlots> hooked{};
  std::ranges::copy(vtable, hooked.begin());
  for (size_t slot = kFirstHandler; slot <= n - kLastAtomicFromEnd; ++slot) {
    hooked[slot] = submits::handler(slot);
  }
  hooked[n - kQuietFromEnd] = submits::handler(n - kQuietFromEnd);
  hooked[n - kProgressFromEnd] = reinterpret_cast<void*>(&submits::progress);
  hooked[n - 1] = reinterpret_cast<void*>(&pickups::insert_request);
  hooked[kFinalizeSlot] = reinterpret_cast<void*>(&finalize);
  return elf::overwrite(owner, vtable.data(), {hooked.data(), n});
}

}  // namespace

// The first slot that `install` changes, so that a vtable is never taken for its own original.
bool is_tapped(std::span<void* const> vtable) {
  return vtable.size() > kFinalizeSlot &&
         vtable[kFinalizeSlot] == reinterpret_cast<void*>(&finalize);
}

bool tap(const elf::Object& owner, std::span<void*> vtable, const spool::Shmem& shmem) {
  leave_alone();
  std::free(state.next_seq);
  state.next_seq = try_allocate<uint64_t>(shmem.queues).release();
  if (state.next_seq == nullptr || !(is_tapped(vtable) || install(owner, vtable))) return false;
  if (vtable.back() != reinterpret_cast<void*>(&pickups::insert_request))
    return false;  // half installed
  if (state.snapshot == nullptr) state.snapshot = open_snapshot();
  // What an earlier transport left waiting will never be submitted.
  state.snapshot->submitted = state.snapshot->picked_up;
  check.start(shmem.layout, state.snapshot->picked_up);
  state.queues = shmem.queues;
  state.follows_completions = settings().shmem_api;
  state.usual_queues = !state.follows_completions && clock::is_counter() ? shmem.queues : 0;
  state.has_progress_thread.store(false, kRelaxed);  // the threads are started later
  state.is_on = true;
  return true;
}

void leave_alone() {
  state.is_on = false;
  state.usual_queues = 0;
}

// The hooks stay in the vtable, so they keep their originals.
void forget() {
  leave_alone();
  state.snapshot = nullptr;
  pickups::forget();
  submits::forget();
}

}  // namespace rocproxy::shmem::transport
