#include "timing/queue_timer.h"

#include <utility>

#include "base/guest.h"
#include "hsa/api.h"

namespace rocproxy::timing {

void QueueTimer::open(hsa::Agent gpu, hsa::Queue* real, uint32_t queue) noexcept {
  gpu_ = gpu;
  queue_ = queue;
  // Relaxed: the forwarder opens after this, with a release.
  turns_.store(0, kRelaxed);
  first_held_ = oldest_turn_ = 0;
  hsa::amd_profiling_set_profiler_enabled(real, 1);
  // A graph can fill the ring, while the GPU is still running packets that have left it.
  const size_t count = size_t{2} * real->size;
  loans_ = try_allocate<Loan>(count).release();
  mask_ = count - 1;
}

uint64_t QueueTimer::make_signal() noexcept {
  const PreserveErrno preserve_errno;
  // Nobody waits for these signals, so they are never reset: each use just lowers the value.
  hsa::Signal signal{};
  // Unwrapped, because listing each of them for `rocproxy status` would double the cost of timing.
  // Snapshots read only the shadow rings, and a lent signal is never written to one.
  const hsa::Status status =
      hsa::amd_signal_create.unwrapped(0, 0, nullptr, hsa::kGpuOnlySignal, &signal);
  return status == hsa::kSuccess ? signal.handle : 0;
}

void QueueTimer::close() noexcept {
  poll(UINT64_MAX);
  queue_ = 0;
  if (loans_ == nullptr) return;
  for (uint64_t turn = first_held_; turn < turns_.load(kRelaxed); ++turn) {
    const Loan& loan = loans_[turn & mask_];
    // A cooperative queue outlives its users, so an unfinished packet may yet stamp its signal.
    if (loan.borrower == 0) hsa::signal_destroy.unwrapped({loan.handle});
  }
  std::free(std::exchange(loans_, nullptr));
}

void QueueTimer::poll(uint64_t patience) noexcept {
  // Acquire: pairs with `lend`.
  const uint64_t turns = turns_.load(kAcquire);
  if (loans_ == nullptr) return;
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
}

}  // namespace rocproxy::timing
