// Gets GPU times for one queue's packets. The GPU stamps only a packet's completion signal, so a
// packet without one borrows a signal from a pool.
//
// The pool grows with the packets whose times are not collected yet: a signal costs some 250 bytes,
// and few programs ever fill their ring. Nothing here waits for the GPU or adds a packet. If no
// signal can be had, the packet goes untimed.
#pragma once

#include <cstdint>
#include <span>

#include "base/atomic.h"
#include "cpu.h"
#include "hsa/abi.h"
#include "timing/program_signals.h"

namespace rocproxy::timing {

class QueueTimer {
 public:
  // Must come before the queue's first packet, when the GPU notes that profiling is on.
  void open(hsa::Agent gpu, hsa::Queue* real, uint32_t queue) noexcept;
  // Only once the real queue is destroyed, and the GPU can no longer write to the pool.
  void close() noexcept;

  // For the forwarder's owner, before the packet is published. Unless it is open, it times nothing.
  [[gnu::always_inline]] void submit(hsa::Packet& packet, uint64_t index) noexcept {
    uint64_t& signal = hsa::completion_signal(packet);
    if (!is_timed(packet.first_word)) [[unlikely]] {
      if (signal != 0) program_signals::taint({signal});
    } else if (signal != 0) {
      if (queue_ != 0) program_signals::time_packet({signal}, queue_, index, gpu_);
    } else {
      signal = lend(index);
    }
  }

  void submit_all(std::span<hsa::Packet> packets, uint64_t first) noexcept {
    for (hsa::Packet& packet : packets) submit(packet, first++);
  }

  // Records the times of finished packets. One thread at a time, which may run beside the owner.
  // It gives up after `patience` unfinished packets in a row. True if so many were sent since the
  // last poll that the next should come soon.
  bool poll(uint64_t patience) noexcept;

 private:
  struct Loan {
    uint64_t handle;    // once the loan is returned, the signal may move on to a later one
    uint64_t borrower;  // 1 + a packet's index, or one of the two values below
  };
  static constexpr uint64_t kReturned = 0;  // the signal is free, and reset
  static constexpr uint64_t kBeingReturned = UINT64_MAX;

  // Up to this size the pool grows while the service thread collects the stamps, so the owner never
  // touches a signal. That covers a million packets a second. Beyond it the owner collects too.
  static constexpr uint64_t kPlentyOfSignals = 8192;

  // Dispatches and barriers, the vendor's too.
  static constexpr bool is_timed(uint32_t first_word) {
    const uint32_t type = first_word & 0xff;
    const uint32_t format = first_word >> 16 & 0xff;
    return type == 2 || type == 3 || type == 5 || (type == 0 && (format == 2 || format == 3));
  }

  // Frees the signal and records its time, if its packet has finished. True if it is free.
  bool collect(Loan& loan) const noexcept;

  // A signal's handle, or 0.
  [[gnu::always_inline]] uint64_t lend(uint64_t index) noexcept {
    constexpr uint64_t kPrefetchLoans = 64;
    const uint64_t turn = turns_.load(kRelaxed);  // only the owner writes it
    if (turn != first_held_) [[likely]] {
      // The service thread had these lines last.
      cpu::prefetch_for_write(&loans_[(first_held_ + kPrefetchLoans) & mask_]);
      cpu::prefetch_for_write(&loans_[(turn + kPrefetchLoans) & mask_]);
      Loan& oldest = loans_[first_held_ & mask_];
      // Acquire: pairs with `collect`, which resets the signal first.
      if (shared(oldest.borrower).load(kAcquire) == kReturned) [[likely]] {
        ++first_held_;
        return start_loan(turn, oldest.handle, index);
      }
    }
    return lend_slowly(index);
  }

  // Like `lend`, when the oldest loan is still out.
  uint64_t lend_slowly(uint64_t index) noexcept;

  uint64_t start_loan(uint64_t turn, uint64_t handle, uint64_t index) noexcept {
    Loan& loan = loans_[turn & mask_];
    // Release: these pair with `collect`. The signal may be a new one.
    shared(loan.handle).store(handle, kRelease);
    shared(loan.borrower).store(index + 1, kRelease);
    turns_.store(turn + 1, kRelease);  // pairs with `poll`, which then finds the borrower
    return handle;
  }

  // A new signal's handle, or 0.
  [[gnu::cold]] static uint64_t make_signal() noexcept;

  Loan* loans_ = nullptr;  // null if there is no pool
  uint64_t mask_ = 0;
  hsa::Agent gpu_{};
  uint32_t queue_ = 0;  // 0 while it is not open
  std::atomic<uint64_t> turns_{0};
  uint64_t first_held_ = 0;  // owner only: loans from this turn on hold the pool's signals
  alignas(64) uint64_t oldest_turn_ = 0;  // poller only: earlier loans are all returned
  uint64_t polled_turns_ = 0;             // poller only
};

}  // namespace rocproxy::timing
