#include "timing/queue_timer.h"

#include <utility>

#include "base/guest.h"
#include "hsa/api.h"
#include "timing/gpu_clock.h"

namespace rocproxy::timing {
namespace {

constexpr int64_t kUnspent = 1;

// Relaxed: nobody waits for these signals, and the loan's next state orders the stores.
void reset(hsa::AmdSignal& signal) {
  shared(signal.value).store(kUnspent, kRelaxed);
  shared(signal.start).store(0, kRelaxed);
  shared(signal.end).store(0, kRelaxed);
}

}  // namespace

void QueueTimer::open(hsa::Agent gpu, hsa::Queue* real, uint32_t queue) noexcept {
  gpu_ = gpu;
  queue_ = queue;
  // Relaxed: the forwarder opens after this, with a release.
  turns_.store(0, kRelaxed);
  first_held_ = oldest_turn_ = polled_turns_ = 0;
  hsa::amd_profiling_set_profiler_enabled(real, 1);
  // A graph can fill the ring, while the GPU is still running packets that have left it.
  const size_t count = size_t{2} * real->size;
  loans_ = try_allocate<Loan>(count).release();
  mask_ = count - 1;
}

bool QueueTimer::collect(Loan& loan) const noexcept {
  // Acquire, both: they pair with `start_loan`.
  uint64_t borrower = shared(loan.borrower).load(kAcquire);
  if (borrower == kReturned || borrower == kBeingReturned) return borrower == kReturned;
  hsa::AmdSignal& signal = *hsa::fields_of({shared(loan.handle).load(kAcquire)});
  // Acquire: pairs with the GPU's decrement, which is its last write to the signal.
  if (shared(signal.value).load(kAcquire) == kUnspent) return false;
  const Stamps stamps = read_stamps(signal);
  // Of two collectors, one wins. The other's stamps may belong to a later packet, and are dropped.
  if (!are_fresh(stamps, {}) ||
      !shared(loan.borrower).compare_exchange_strong(borrower, kBeingReturned, kAcquireRelease)) {
    return false;
  }
  reset(signal);
  shared(loan.borrower).store(kReturned, kRelease);  // pairs with `lend`, and with the load above
  record_packet_time(queue_, borrower - 1, gpu_, stamps);
  return true;
}

uint64_t QueueTimer::lend_slowly(uint64_t index) noexcept {
  // A long kernel can hold its signal for laps. It keeps it, and the next one is tried.
  constexpr int kTries = 16;
  constexpr uint64_t kPrefetchLoans = 4;
  for (int attempt = 0; attempt < kTries && loans_ != nullptr; ++attempt) {
    const uint64_t turn = turns_.load(kRelaxed);  // only the owner writes it
    const uint64_t held = turn - first_held_;
    const bool is_full = held > mask_;
    Loan& oldest = loans_[first_held_ & mask_];
    if (is_full || held >= kPlentyOfSignals) {
      const uint64_t ahead = loans_[(first_held_ + kPrefetchLoans) & mask_].handle;
      cpu::prefetch_for_write(hsa::fields_of({ahead}));
      if (collect(oldest)) {
        ++first_held_;
        return start_loan(turn, oldest.handle, index);
      }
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

uint64_t QueueTimer::make_signal() noexcept {
  const PreserveErrno preserve_errno;
  hsa::Signal signal{};
  // Unwrapped, because listing each of them for `rocproxy status` would double the cost of timing.
  // Snapshots read only the shadow rings, and a lent signal is never written to one.
  const hsa::Status status =
      hsa::amd_signal_create.unwrapped(kUnspent, 0, nullptr, hsa::kGpuOnlySignal, &signal);
  if (status != hsa::kSuccess) return 0;
  reset(*hsa::fields_of(signal));
  return signal.handle;
}

void QueueTimer::close() noexcept {
  poll(UINT64_MAX);
  queue_ = 0;
  if (loans_ == nullptr) return;
  for (uint64_t turn = first_held_; turn < turns_.load(kRelaxed); ++turn) {
    const Loan& loan = loans_[turn & mask_];
    // A cooperative queue outlives its users, so an unfinished packet may yet stamp its signal.
    if (loan.borrower == kReturned) hsa::signal_destroy.unwrapped({loan.handle});
  }
  first_held_ = turns_.load(kRelaxed);  // so `lend` finds no loan
  std::free(std::exchange(loans_, nullptr));
}

bool QueueTimer::poll(uint64_t patience) noexcept {
  // Acquire: pairs with `start_loan`.
  const uint64_t turns = turns_.load(kAcquire);
  if (loans_ == nullptr) return false;
  if (turns - oldest_turn_ > mask_) oldest_turn_ = turns - mask_ - 1;
  uint64_t unfinished = 0;
  for (uint64_t turn = oldest_turn_; turn < turns && unfinished < patience; ++turn) {
    if (collect(loans_[turn & mask_])) {
      unfinished = 0;
      if (turn == oldest_turn_) ++oldest_turn_;
    } else {
      ++unfinished;
    }
  }
  return turns - std::exchange(polled_turns_, turns) >= kPlentyOfSignals / 4;
}

}  // namespace rocproxy::timing
