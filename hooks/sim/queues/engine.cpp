#include "queues/engine.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/thread.h"
#include "queues/aql_queue.h"

namespace rocproxy::sim {
namespace {

// A sleep lasts this fraction of the time since the last work, within these bounds.
constexpr Ticks kBackoffDivisor = 128;
constexpr Ticks kShortestSleep = 30'000 / kTickNs;
constexpr Ticks kLongestSleep = 8'000'000 / kTickNs;
constexpr Ticks kLongestSleepOfKernel = 500'000 / kTickNs;  // while one polls memory

// The kernel's struct sched_attr, which older C libraries do not declare.
struct SchedulerAttributes {
  uint32_t size = sizeof(SchedulerAttributes);
  uint32_t policy = 0;
  uint64_t flags = 0;
  int32_t nice = 0;
  uint32_t priority = 0;
  uint64_t runtime_ns = 0;
  uint64_t deadline_ns = 0;
  uint64_t period_ns = 0;
};

// Both requests are only hints, and need no privilege.
void ask_for_prompt_wakeups() {
  prctl(PR_SET_TIMERSLACK, 1);
  // From Linux 6.12, a thread with a short time slice preempts those with longer ones.
  SchedulerAttributes attributes;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime_ns = 100'000;
  if (attributes.policy == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

std::unique_lock<std::mutex> Engine::lock() {
  const std::lock_guard turn(turnstile_);
  return std::unique_lock(mutex_);
}

std::optional<uint32_t> Engine::free_id() const {
  for (uint32_t id = 0; id < Memory::kDoorbells; ++id) {
    if (!queues_.contains(id)) return id;
  }
  return std::nullopt;
}

bool Engine::add(uint32_t id, std::unique_ptr<Queue> queue) {
  running_ = running_ || start_thread([this] { run(); });
  if (running_) queues_.emplace(id, std::move(queue));
  wake();
  return running_;
}

Queue* Engine::find(uint32_t id) const {
  const auto found = queues_.find(id);
  return found == queues_.end() ? nullptr : found->second.get();
}

bool Engine::has_aql_queue(unsigned gpu, size_t size) const {
  return std::ranges::any_of(queues_, [gpu, size](const auto& entry) {
    const auto* queue = dynamic_cast<AqlQueue*>(entry.second.get());
    return queue != nullptr && queue->gpu() == gpu && queue->size() == size;
  });
}

void Engine::run() {
  prctl(PR_SET_NAME, "rocproxy-sim");
  ask_for_prompt_wakeups();
  Ticks last_work = now();
  while (const auto round = next_round()) {
    const Ticks time = now();
    if (round->worked) {
      last_work = time;
      continue;
    }
    const Ticks until_due = round->due - std::min(round->due, time);
    const Ticks wanted = std::min((time - last_work) / kBackoffDivisor, until_due);
    const Ticks longest = round->polls_memory ? kLongestSleepOfKernel : kLongestSleep;
    sleep(std::chrono::nanoseconds(std::clamp(wanted, kShortestSleep, longest) * kTickNs));
  }
}

// Returns nothing when the thread should end.
std::optional<Engine::Round> Engine::next_round() {
  const auto held = lock();
  if (queues_.empty()) {
    running_ = faulted_ = false;
    return std::nullopt;
  }
  return serve_all();
}

// It is enough that any thread has found the queues idle. If each had to see that for itself, it
// could be starved by others that always submit first.
bool Engine::settle() {
  auto held = lock();
  const uint64_t before = idle_rounds_;
  while (idle_rounds_ == before) {
    const Round round = serve_all();
    if (round.is_idle()) break;
    held.unlock();
    if (!round.worked) {
      const Ticks until_due = round.due - std::min(round.due, now());
      std::this_thread::sleep_for(
          std::chrono::nanoseconds(std::min(until_due, kLongestSleep) * kTickNs));
    }
    held = lock();
  }
  return awaits_runtime_;
}

// Needs the lock.
Engine::Round Engine::serve_all() {
  Round round;
  for (const auto& [id, queue] : queues_) {
    if (faulted_) break;
    try {
      round.worked |= queue->serve();
      if (queue->is_stopped()) continue;
      round.awaits_runtime |= queue->awaits_runtime();
      round.polls_memory |= queue->polls_memory();
      round.due = std::min(round.due, queue->due());
    } catch (const PageFault& fault) {
      report(fault, queue->gpu());
    }
  }
  if (round.is_idle()) {
    ++idle_rounds_;
    awaits_runtime_ = round.awaits_runtime;
  }
  return round;
}

// As the driver does: stop all queues of the process, and tell the runtime which page it was.
void Engine::report(const PageFault& fault, unsigned gpu) {
  faulted_ = true;
  kfd::MemoryException exception{};
  exception.not_present = 1;
  exception.va = fault.address & ~(kPageBytes - 1);
  exception.gpu_id = gpu_id(gpu);
  hardware_.events.raise_memory_fault(exception);
}

void Engine::sleep(std::chrono::nanoseconds duration) {
  std::unique_lock held(sleep_mutex_);
  alarm_.wait_for(held, duration, [this] { return woken_; });
  woken_ = false;
}

void Engine::wake() {
  {
    const std::lock_guard held(sleep_mutex_);
    woken_ = true;
  }
  alarm_.notify_one();
}

}  // namespace rocproxy::sim
