#include "service.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/atomic.h"
#include "base/clock.h"
#include "base/guest.h"
#include "base/sandbox.h"
#include "feature_list.h"
#include "spool/events.h"

namespace rocproxy::service {
namespace {

constexpr int64_t kShortestPause = 20 * clock::kMicrosecond;
constexpr int64_t kShortPause = 500 * clock::kMicrosecond;
constexpr int64_t kLongestPause = 8 * clock::kMillisecond;

std::atomic<bool> running{false};  // lets only one of exit and hsa_shut_down join the thread
pthread_t thread;
// A futex, because glibc 2.28 cannot wait for a semaphore by the monotonic clock.
std::atomic<uint32_t> stop_request{0};

timespec after(clockid_t id, int64_t pause) {
  const int64_t then = clock::nanoseconds(id) + pause;
  return {then / clock::kSecond, then % clock::kSecond};
}

bool sleep_unless_stopped(int64_t pause) {
  const timespec span{pause / clock::kSecond, pause % clock::kSecond};
  syscall(SYS_futex, &stop_request, FUTEX_WAIT_PRIVATE, 0, &span);
  return stop_request.load(kAcquire) == 0;  // pairs with `stop`
}

int64_t longest_pause(NextPoll next) {
  if (next == NextPoll::kAtOnce) return kShortestPause;
  return next == NextPoll::kSoon ? kShortPause : kLongestPause;
}

void* serve(void* /*unused*/) {
  const int64_t started = clock::nanoseconds();
  int64_t next_anchor = started;
  for (int64_t pause = kShortestPause; sleep_unless_stopped(pause);) {
    pause *= 2;
    for_each_feature(
        [&](const Feature& feature) { pause = std::min(pause, longest_pause(feature.poll())); });
    // An anchor pairs the CPU's counter with the clocks. The time between two anchors is never
    // longer than the run so far, so the collector does not extrapolate beyond what it measured.
    if (const int64_t now = clock::nanoseconds(); now >= next_anchor) {
      spool::write_anchor();
      next_anchor = now + std::min(now - started, clock::kSecond - kLongestPause);
    }
  }
  spool::write_anchor();
  return nullptr;
}

}  // namespace

void start() {
  const PreserveErrno preserve_errno;
  stop_request.store(0, kRelaxed);  // pthread_create orders it before the thread reads it
  sandbox::may_be_filtered();       // so that our threads know of a filter that they inherit
  // The thread inherits this mask, so no signal meant for the program can land on it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool created = pthread_create(&thread, nullptr, serve, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  // Named from here, glibc writes to /proc. If the thread named itself, glibc would call prctl,
  // which a sandbox may forbid: see base/sandbox.h.
  if (created) pthread_setname_np(thread, "rocproxy");
  running.store(created, kRelease);  // pairs with `stop`, which needs `thread`
  if (!created) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "The service thread could not start, so packets that come without a doorbell "
                      "call wait for the next one.");
  }
}

void stop() {
  // Acquire: pairs with `start`.
  if (!running.exchange(false, kAcquire)) return;
  const PreserveErrno preserve_errno;
  stop_request.store(1, kRelease);  // pairs with `sleep_unless_stopped`
  syscall(SYS_futex, &stop_request, FUTEX_WAKE_PRIVATE, 1);
  // It may be waiting for a lock that this very thread holds, if a signal handler called exit.
  const timespec until = after(CLOCK_REALTIME, 5 * clock::kSecond);
  pthread_timedjoin_np(thread, nullptr, &until);
}

// Relaxed: one thread is left.
void forget() { running.store(false, kRelaxed); }

}  // namespace rocproxy::service
