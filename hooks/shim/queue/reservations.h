// Remembers who reserved each packet's slot, and when. The thread that forwards a packet may be
// another one, so a producer leaves a note here, and the owner picks it up by index.
#pragma once

#include <cstdint>

#include "base/atomic.h"
#include "base/guest.h"
#include "cpu.h"
#include "markers/producer.h"

namespace rocproxy {

struct Reservation {
  uint64_t first;
  uint64_t count;
  Producer producer;
};

class Reservations {
 public:
  bool open(uint32_t ring_size) noexcept;
  void close() noexcept;

  // For producers, before any of the packets can be forwarded. `next` is the forwarder's. The
  // note reaches the owner through the release that publishes the first packet.
  void note(uint64_t first, uint64_t count, Producer producer, uint64_t next) noexcept {
    if (first - next <= mask_) [[likely]] {
      cpu::prefetch_for_write(&table_[(first + kPrefetchEntries) & mask_]);
      table_[first & mask_] = {first, count, producer};
    } else {
      note_far_ahead(first, count, producer);
    }
  }

  // For the owner, in the order of the indices. It may skip only those that `rest_of_run` counts.
  // If the program moved the write index without a call, the thread is unknown and the time is now.
  Producer find(uint64_t index) noexcept {
    if (is_in_run(index)) return current_.producer;
    const Reservation& noted = table_[index & mask_];
    if (noted.first == index && noted.count == 1) [[likely]] {
      return noted.producer;
    }
    return start_run(index);
  }

  // After `find`: how many packets from `index` on were reserved together with it.
  [[nodiscard]] uint64_t rest_of_run(uint64_t index) const noexcept {
    return is_in_run(index) ? current_.first + current_.count - index : 1;
  }

  // Whether any packet's thread was unknown. Relaxed: it orders nothing.
  [[nodiscard]] bool has_missed_one() const noexcept { return missed_one_.load(kRelaxed); }

 private:
  static constexpr uint32_t kPrefetchEntries = 8;

  // Several graphs, each larger than the ring, can be reserved at once. Notes that would lap the
  // table wait here; with more threads than this waiting, the rest go unattributed.
  static constexpr uint32_t kFarAhead = 1024;
  enum State : uint32_t { kEmpty, kWriting, kFull };
  struct FarNote {
    State state;
    Reservation reservation;
  };

  [[gnu::cold]] void note_far_ahead(uint64_t first, uint64_t count, Producer producer) noexcept;
  [[nodiscard]] bool is_in_run(uint64_t index) const noexcept {
    return index - current_.first < current_.count;
  }
  Producer start_run(uint64_t index) noexcept;
  void take_far_ahead(uint64_t index) noexcept;

  Reservation* table_ = nullptr;
  uint64_t mask_ = 0;
  FarNote* far_ = nullptr;
  std::atomic<uint32_t> far_count_{0};
  std::atomic<bool> missed_one_{false};
  alignas(64) Reservation current_{};  // the owner's: the run that it is in
};

}  // namespace rocproxy
