#include "queue/reservations.h"

#include <span>

namespace rocproxy {

bool Reservations::open(uint32_t ring_size) noexcept {
  // One lap for the packets in the ring, and one for the producers that wait for room.
  const size_t entries = size_t{2} * ring_size;
  auto table = try_allocate<Reservation>(entries);
  auto far = try_allocate<FarNote>(kFarAhead);
  if (!table || !far) return false;
  table_ = table.release();
  far_ = far.release();
  mask_ = entries - 1;
  far_count_.store(0, kRelaxed);
  current_ = {};
  return true;
}

void Reservations::close() noexcept {
  std::free(table_);
  std::free(far_);
  table_ = nullptr;
  far_ = nullptr;
}

void Reservations::note_far_ahead(const Reservation& reservation) noexcept {
  for (FarNote& note : std::span(far_, kFarAhead)) {
    State empty = kEmpty;
    // Acquire: pairs with the owner's release of kEmpty, after its last read of the note.
    if (!shared(note.state).compare_exchange_strong(empty, kWriting, kAcquire)) continue;
    note.reservation = reservation;
    far_count_.fetch_add(1, kRelaxed);          // reaches the owner with the packet's header
    shared(note.state).store(kFull, kRelease);  // pairs with the load in `find_far_ahead`
    return;
  }
}

const Reservation* Reservations::find_far_ahead(uint64_t index) noexcept {
  if (far_count_.load(kRelaxed) == 0) return nullptr;
  for (FarNote& note : std::span(far_, kFarAhead)) {
    if (shared(note.state).load(kAcquire) != kFull || note.reservation.first != index) continue;
    current_ = note.reservation;
    far_count_.fetch_sub(1, kRelaxed);
    shared(note.state).store(kEmpty, kRelease);
    return &current_;
  }
  return nullptr;
}

}  // namespace rocproxy
