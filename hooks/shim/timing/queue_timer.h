// Gets GPU times for one queue's packets. The GPU stamps only a packet's completion signal, so a
// packet without one borrows a signal from a pool.
//
// The pool grows with the packets in flight: a signal costs some 250 bytes, and few programs ever
// fill their ring. Nothing here waits for the GPU or adds a packet. If no signal can be had, the
// packet goes untimed.
#pragma once

#include <cstdint>

#include "base/atomic.h"
#include "cpu.h"
#include "hsa/abi.h"
#include "timing/gpu_clock.h"
#include "timing/program_signals.h"

namespace rocproxy::timing {

class QueueTimer {
 public:
  // Must come before the queue's first packet, when the GPU notes that profiling is on.
  void open(hsa::Agent gpu, hsa::Queue* real, uint32_t queue) noexcept;
  // Only once the real queue is destroyed, and the GPU can no longer write to the pool.
  void close() noexcept;

  // For the forwarder's owner, before the packet is published. Unless it is open, it times nothing.
  void submit(hsa::Packet& packet, uint64_t index) noexcept {
    uint64_t& signal = hsa::completion_signal(packet);
    if (!is_timed(packet.first_word)) [[unlikely]] {
      if (signal != 0) program_signals::taint({signal});
    } else if (signal != 0) {
      if (queue_ != 0) program_signals::time_packet({signal}, queue_, index, gpu_);
    } else {
      signal = lend(index);
    }
  }

  // Records the times of finished packets. One thread at a time, which may run beside the owner.
  // It gives up after `patience` unfinished packets in a row.
  void poll(uint64_t patience) noexcept;

 private:
  struct Loan {
    uint64_t handle;    // once the loan is returned, the signal may move on to a later one
    uint64_t borrower;  // 1 + a packet's index; 0 while the signal is free
  };

  // At least this many signals are lent before one is reused. That gives the service thread time to
  // collect most of the stamps.
  static constexpr uint64_t kFewestSignals = 1024;

  // Acquire: pairs with `start_loan`, whose signal may be a new one.
  static hsa::AmdSignal& signal_of(Loan& loan) noexcept {
    return *hsa::fields_of({shared(loan.handle).load(kAcquire)});
  }

  // Dispatches and barriers, the vendor's too.
  static constexpr bool is_timed(uint32_t first_word) {
    const uint32_t type = first_word & 0xff;
    const uint32_t format = first_word >> 16 & 0xff;
    return type == 2 || type == 3 || type == 5 || (type == 0 && (format == 2 || format == 3));
  }

  // Frees the signal and records its time, if its packet has finished. True if it is free.
  bool collect(Loan& loan) const noexcept {
    // Acquire: pairs with `start_loan`, which clears the stamps first.
    uint64_t borrower = shared(loan.borrower).load(kAcquire);
    if (borrower == 0) return true;
    const Stamps stamps = read_stamps(signal_of(loan));
    if (!are_fresh(stamps, {})) return false;
    // Release: the owner clears the stamps only after we have read them. Of two collectors, one
    // wins; the other's stamps may belong to a later packet, and are dropped.
    if (shared(loan.borrower).compare_exchange_strong(borrower, 0, kAcquireRelease)) {
      record_packet_time(queue_, borrower - 1, gpu_, stamps);
    }
    return true;
  }

  // A signal's handle, or 0.
  uint64_t lend(uint64_t index) noexcept {
    // A long kernel can hold its signal for laps. It keeps it, and the next one is tried.
    constexpr int kTries = 16;
    constexpr uint64_t kPrefetchLoans = 4;
    for (int attempt = 0; attempt < kTries && loans_ != nullptr; ++attempt) {
      const uint64_t turn = turns_.load(kRelaxed);  // only the owner writes it
      const uint64_t held = turn - first_held_;
      const bool is_full = held > mask_;
      Loan& oldest = loans_[first_held_ & mask_];
      cpu::prefetch_for_write(&signal_of(loans_[(first_held_ + kPrefetchLoans) & mask_]));
      // The owner collects for itself: under a flood, the service thread would come too late.
      if ((is_full || held >= kFewestSignals) && collect(oldest)) {
        ++first_held_;
        return start_loan(turn, oldest.handle, index);
      }
      if (!is_full) {
        const uint64_t handle = make_signal();
        return handle != 0 ? start_loan(turn, handle, index) : 0;
      }
      ++first_held_;  // `oldest` is also this turn's loan, and goes round again
      turns_.store(turn + 1, kRelease);
    }
    return 0;
  }

  uint64_t start_loan(uint64_t turn, uint64_t handle, uint64_t index) noexcept {
    Loan& loan = loans_[turn & mask_];
    hsa::AmdSignal& signal = *hsa::fields_of({handle});
    shared(signal.start).store(0, kRelaxed);
    shared(signal.end).store(0, kRelaxed);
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
  uint64_t first_held_ = 0;   // owner only: loans from this turn on hold the pool's signals
  uint64_t oldest_turn_ = 0;  // poller only: earlier loans are all returned
};

}  // namespace rocproxy::timing
