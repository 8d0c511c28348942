#include "markers/selection.h"

#include <search.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>
#include <memory>
#include <utility>

#include "base/clock.h"
#include "base/guest.h"
#include "base/settings.h"
#include "base/thread.h"
#include "children/spool_folder.h"

namespace rocproxy::markers {
namespace {

using spool::Unrecorded;

struct Pauses {
  Mutex mutex;
  bool of_all = false;
  void* exceptions = nullptr;  // a search tree of the threads for which `of_all` is reversed
  uint64_t obeyed = 0;         // the launcher's word, as it was last applied
};

// All of these change under the lock of `pauses`. They are atomic for those who only read them, and
// relaxed: a program that expects a step to hold another thread's work has ordered the two itself.
struct Steps {
  uint64_t begun = 0;
  uint32_t stepping_threads = 0;  // those that are in a pushed step
  std::atomic<bool> are_side_by_side{false};
  std::atomic<uint32_t> chosen_open{0};
  std::atomic<uint32_t> chosen_started{0};  // of those, the start/stop ranges
};

// The steps that a thread has pushed.
struct OwnSteps {
  bool has_any;
  uint32_t open;
  uint32_t chosen_open;
  uint32_t chosen_begun;
};

constinit Pauses pauses;
constinit Steps steps;
constinit thread_local OwnSteps own_steps{};
std::atomic<uint32_t> chosen_begun{0};  // relaxed, like `steps`
bool has_begun = false;                 // under the lock
// Counts the calls that pause or resume. Relaxed: a thread that sees it move takes the lock.
std::atomic<uint64_t> generation{0};

// What a thread last found under the lock.
struct View {
  uint64_t generation;
  uint64_t requests;
  bool is_paused;
  bool are_others_paused;  // those without a call of their own
  bool are_all_paused;
  bool is_any_paused;
};

constinit thread_local View view{};

// NOLINTNEXTLINE(performance-no-int-to-ptr): the tree holds the numbers themselves
void* key_of(uint64_t tid) { return reinterpret_cast<void*>(tid); }

int compare(const void* left, const void* right) {
  return static_cast<int>(left > right) - static_cast<int>(left < right);
}

bool is_paused(uint32_t tid) {
  return pauses.of_all != (tfind(key_of(tid), &pauses.exceptions, compare) != nullptr);
}

bool has_window() { return settings().record_from != 0 || settings().record_until != 0; }

uint64_t newest_requests() { return shared(*ambient.requests.load(kRelaxed)).load(kRelaxed); }

// The caller holds the lock.
void publish() {
  const bool is_own = has_window() || has_steps() || pauses.of_all || pauses.exceptions != nullptr;
  // Read in `is_selective`.
  ambient.selective.store(is_own ? &always_selective : ambient.requests.load(kRelaxed), kRelaxed);
}

// The caller holds the lock.
void set_all_paused(bool paused) {
  tdestroy(pauses.exceptions, [](void* /*unused*/) {});
  pauses.exceptions = nullptr;
  pauses.of_all = paused;
}

// The launcher's request counts as a call for the whole process. The caller holds the lock.
void obey_launcher() {
  const uint64_t requests = newest_requests();
  if (std::exchange(pauses.obeyed, requests) == requests) return;
  set_all_paused((requests & spool::kPausedBit) != 0);
  generation.fetch_add(1, kRelaxed);
  publish();
}

const View& current_view() {
  if (view.generation != generation.load(kRelaxed) || view.requests != newest_requests()) {
    if (const Lock lock{pauses.mutex}) {
      obey_launcher();
      view = {generation.load(kRelaxed),
              pauses.obeyed,
              is_paused(thread_id()),
              pauses.of_all,
              pauses.of_all && pauses.exceptions == nullptr,
              pauses.of_all || pauses.exceptions != nullptr};
    }
  }
  return view;
}

// A step holds the work of every thread. But where threads run steps side by side, the work of each
// belongs to its own.
bool keeps_to_own_steps() {
  return own_steps.has_any && steps.are_side_by_side.load(kRelaxed) &&
         steps.chosen_started.load(kRelaxed) == 0;
}

bool is_outside_steps(bool is_of_thread) {
  if (!has_steps()) return false;
  if (is_of_thread && keeps_to_own_steps()) return own_steps.chosen_open == 0;
  return steps.chosen_open.load(kRelaxed) == 0;
}

uint32_t cause(bool paused) {
  if (has_window()) {
    const auto now = static_cast<uint64_t>(clock::nanoseconds());
    const uint64_t until = settings().record_until;
    if (now < settings().record_from) return static_cast<uint32_t>(Unrecorded::kBeforeDelay);
    if (until != 0 && now >= until) return static_cast<uint32_t>(Unrecorded::kAfterDuration);
  }
  return paused ? static_cast<uint32_t>(Unrecorded::kPaused) : 0;
}

// Unlike a spool's mappings, this one stays in a forked child.
void map_requests() {
  const PreserveErrno preserve_errno;
  char path[PATH_MAX + 8];
  std::snprintf(path, sizeof path, "%.*s/tally", PATH_MAX, settings().spool_folder);
  const int file = children::open_in_spool_folder(path, 0);
  if (file < 0) return;
  constexpr off_t kBytes = sizeof(spool::LaunchCounters);
  struct stat facts = {};
  const bool is_whole = fstat(file, &facts) == 0 && facts.st_size >= kBytes;
  void* memory = is_whole ? mmap(nullptr, kBytes, PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return;
  ambient.requests.store(&static_cast<spool::LaunchCounters*>(memory)->requests, kRelaxed);
}

}  // namespace

void start_selection() {
  if (const Lock lock{pauses.mutex}) {
    if (!std::exchange(has_begun, true) && is_tracing()) map_requests();
    publish();
  }
}

bool set_paused(uint64_t tid, bool paused) {
  const Lock lock(pauses.mutex);
  if (!lock) return false;
  obey_launcher();
  if (tid == 0) {
    set_all_paused(paused);
  } else if (paused == pauses.of_all) {
    tdelete(key_of(tid), &pauses.exceptions, compare);
  } else if (tsearch(key_of(tid), &pauses.exceptions, compare) == nullptr) {
    return false;
  }
  generation.fetch_add(1, kRelaxed);
  publish();
  if (paused) ambient.own_pauses.fetch_add(1, kRelease);  // pairs with `pauses_so_far`
  return true;
}

Step begin_step(bool is_pushed) noexcept {
  const Lock lock(pauses.mutex);
  if (!lock) return kNoStep;
  const Step step = ++steps.begun;
  if (is_pushed) {
    own_steps.has_any = true;
    if (own_steps.open++ == 0 && steps.stepping_threads++ != 0) {
      steps.are_side_by_side.store(true, kRelaxed);
    }
  }
  if (!is_chosen(step)) return step;
  chosen_begun.fetch_add(1, kRelaxed);
  steps.chosen_open.fetch_add(1, kRelaxed);
  if (is_pushed) {
    ++own_steps.chosen_open;
    ++own_steps.chosen_begun;
  } else {
    steps.chosen_started.fetch_add(1, kRelaxed);
  }
  return step;
}

void end_step(Step step, bool is_pushed) noexcept {
  const Lock lock(pauses.mutex);
  if (!lock) return;
  if (is_pushed && --own_steps.open == 0) --steps.stepping_threads;
  if (!is_chosen(step)) return;
  if (is_pushed) {
    --own_steps.chosen_open;
  } else {
    steps.chosen_started.fetch_sub(1, kRelaxed);
  }
  if (steps.chosen_open.fetch_sub(1, kRelaxed) == 1) ambient.own_pauses.fetch_add(1, kRelaxed);
}

uint32_t why_unrecorded(uint32_t tid) noexcept {
  const View& seen = current_view();
  return cause((tid != 0 ? seen.is_paused : seen.are_others_paused) || is_outside_steps(tid != 0));
}

Coverage coverage_while_selective(bool is_of_thread) noexcept {
  const uint64_t pauses_before = pauses_so_far();
  const View& seen = current_view();
  const bool is_outside = is_outside_steps(is_of_thread);
  const uint32_t why = cause((is_of_thread ? seen.is_paused : seen.are_all_paused) || is_outside);
  if (why != static_cast<uint32_t>(Unrecorded::kPaused)) {
    return {why, why != 0 || seen.is_any_paused ? kLeavingOut : pauses_before};
  }
  // A pause ends with a call, or with a chosen step.
  uint64_t endings = seen.generation;
  if (is_outside) {
    const bool is_own = is_of_thread && keeps_to_own_steps();
    endings += is_own ? own_steps.chosen_begun : chosen_begun.load(kRelaxed);
  }
  return {endings << 32 | why, kLeavingOut};
}

void inherit_selection() {
  // Another thread may have been changing the tree, so it is trusted only if the lock is free.
  const bool is_whole = pthread_mutex_trylock(&pauses.mutex.native) == 0;
  const bool paused = is_whole && this_thread.id != 0 ? is_paused(this_thread.id) : pauses.of_all;
  pauses = {.mutex = {}, .of_all = paused, .exceptions = nullptr, .obeyed = pauses.obeyed};
  std::construct_at(&steps);
  own_steps = {};
  generation.fetch_add(1, kRelaxed);
  publish();
}

}  // namespace rocproxy::markers
