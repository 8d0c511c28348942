// Remembers who reserved each packet's slot, and when. The thread that forwards a packet may be
// another one, so a producer leaves a note here, and the owner picks it up by index.
#pragma once

#include <cstdint>

#include "atomic.h"
#include "guest.h"

namespace rocproxy {

struct Reservation {
  uint64_t first;
  uint64_t count;
  uint64_t ticks;
  uint32_t tid;
  uint32_t context;
};

class Reservations {
 public:
  bool open(uint32_t ring_size) noexcept;
  void close() noexcept;

  // For producers, before any of the packets can be forwarded. `next` is the forwarder's. The
  // note reaches the owner through the release that publishes the first packet.
  void note(const Reservation& reservation, uint64_t next) noexcept {
    if (reservation.first - next <= mask_) [[likely]] {
      table_[reservation.first & mask_] = reservation;
    } else {
      note_far_ahead(reservation);
    }
  }

  // For the owner, once for each index and in order. Null if the program moved the write index
  // without a call.
  const Reservation* find(uint64_t index) noexcept {
    const Reservation& noted = table_[index & mask_];
    if (noted.first == index && noted.count != 0) [[likely]] {
      // Its entry may be reused before a long reservation is through.
      if (noted.count > 1) current_ = noted;
      return &noted;
    }
    return index - current_.first < current_.count ? &current_ : find_far_ahead(index);
  }

 private:
  // Several graphs, each larger than the ring, can be reserved at once. Notes that would lap the
  // table wait here; with more threads than this waiting, the rest go unattributed.
  static constexpr uint32_t kFarAhead = 1024;
  enum State : uint32_t { kEmpty, kWriting, kFull };
  struct FarNote {
    State state;
    Reservation reservation;
  };

  void note_far_ahead(const Reservation& reservation) noexcept;
  const Reservation* find_far_ahead(uint64_t index) noexcept;

  Reservation* table_ = nullptr;
  uint64_t mask_ = 0;
  FarNote* far_ = nullptr;
  std::atomic<uint32_t> far_count_{0};
  alignas(64) Reservation current_{};  // the owner's
};

}  // namespace rocproxy
