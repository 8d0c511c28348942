#include "queue/reservations.h"

#include <algorithm>
#include <span>

#include "base/clock.h"

namespace rocproxy {

bool Reservations::open(uint32_t ring_size) noexcept {
  // A note is needed only until its packets are forwarded. For a small ring the table covers two
  // laps, because producers may have reserved slots that are not free yet.
  const size_t entries = std::max(ring_size, 2 * std::min(ring_size, kFarAhead));
  auto table = try_allocate<Reservation>(entries);
  auto far = try_allocate<FarNote>(kFarAhead);
  if (!table || !far) return false;
  table_ = table.release();
  far_ = far.release();
  mask_ = entries - 1;
  // Relaxed: the forwarder opens after this, with a release.
  far_count_.store(0, kRelaxed);
  missed_one_.store(false, kRelaxed);
  current_ = {};
  return true;
}

void Reservations::close() noexcept {
  std::free(table_);
  std::free(far_);
  table_ = nullptr;
  far_ = nullptr;
}

void Reservations::note_far_ahead(uint64_t first, uint64_t count, Producer producer) noexcept {
  for (FarNote& note : std::span(far_, kFarAhead)) {
    State empty = kEmpty;
    // Acquire: pairs with the owner's release of kEmpty, after its last read of the note.
    if (!shared(note.state).compare_exchange_strong(empty, kWriting, kAcquire)) continue;
    note.reservation = {first, count, producer};
    far_count_.fetch_add(1, kRelaxed);          // reaches the owner with the packet's header
    shared(note.state).store(kFull, kRelease);  // pairs with the load in `take_far_ahead`
    return;
  }
}

Producer Reservations::start_run(uint64_t index) noexcept {
  // A copy is kept, because the entry may be reused before all of its packets are forwarded.
  if (const Reservation& noted = table_[index & mask_]; noted.first == index) current_ = noted;
  if (!is_in_run(index)) take_far_ahead(index);
  if (is_in_run(index)) return current_.producer;
  missed_one_.store(true, kRelaxed);
  return {clock::ticks(), 0, markers::context_of(0, 0), 0};
}

void Reservations::take_far_ahead(uint64_t index) noexcept {
  // Relaxed: the count only saves a needless search. The states pair with those in
  // `note_far_ahead`.
  if (far_count_.load(kRelaxed) == 0) return;
  for (FarNote& note : std::span(far_, kFarAhead)) {
    if (shared(note.state).load(kAcquire) != kFull || note.reservation.first != index) continue;
    current_ = note.reservation;
    far_count_.fetch_sub(1, kRelaxed);
    shared(note.state).store(kEmpty, kRelease);
    return;
  }
}

}  // namespace rocproxy
