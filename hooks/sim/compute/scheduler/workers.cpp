#include "compute/scheduler/workers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>

#include "base/thread.h"

namespace rocproxy::sim::compute {
namespace {

constexpr std::chrono::microseconds kSpin{100};
// Short, because a process whose main thread has left lives until its last thread ends.
constexpr std::chrono::milliseconds kIdleLife{500};

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

template <class Condition>
void spin_until(std::unique_lock<std::mutex>& held, Condition condition) {
  held.unlock();
  const auto end = std::chrono::steady_clock::now() + kSpin;
  while (!condition() && std::chrono::steady_clock::now() < end) {
  }
  held.lock();
}

}  // namespace

Workers::Workers(size_t most_threads)
    : alive_(std::clamp<size_t>(usable_cores(), 1, most_threads)) {}

Workers::~Workers() {
  std::unique_lock held(mutex_);
  closing_ = true;
  changed_.notify_all();
  changed_.wait(held, [this] { return std::count(alive_.begin(), alive_.end(), true) == 0; });
}

void Workers::start_missing() {
  for (size_t thread = 1; thread < std::min(alive_.size(), jobs_); ++thread) {
    // If it cannot start, the others do its share.
    if (!alive_[thread]) alive_[thread] = start_thread([this, thread] { serve(thread); });
  }
}

void Workers::work(std::unique_lock<std::mutex>& held, size_t thread) {
  while (next_ < jobs_) {
    const size_t job = next_++;
    held.unlock();
    (*job_)(job, thread);
    held.lock();
    if (--unfinished_ == 0) changed_.notify_all();
  }
}

// It also inherits the float mode that the emulator had set when it started this thread.
void Workers::serve(size_t thread) {
  pthread_setname_np(pthread_self(), "rocproxy-waves");
  std::unique_lock held(mutex_);
  do {
    work(held, thread);
    spin_until(held, [this, seen = batches_.load()] { return batches_ != seen; });
  } while (changed_.wait_for(held, kIdleLife, [this] { return closing_ || next_ < jobs_; }) &&
           !closing_);
  alive_[thread] = false;
  changed_.notify_all();
}

void Workers::run(size_t jobs, const Job& job) {
  std::unique_lock held(mutex_);
  job_ = &job;
  next_ = 0;
  unfinished_ = jobs_ = jobs;
  ++batches_;
  start_missing();
  changed_.notify_all();
  work(held, 0);
  const auto is_done = [this] { return unfinished_ == 0; };
  if (!is_done()) spin_until(held, is_done);
  changed_.wait(held, is_done);
}

}  // namespace rocproxy::sim::compute
