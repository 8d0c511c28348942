#include "markers/selection.h"

#include <search.h>

#include "base/clock.h"
#include "base/guest.h"
#include "base/settings.h"
#include "base/thread.h"

namespace rocproxy::markers {
namespace {

using spool::Unrecorded;

struct Pauses {
  Mutex mutex;
  bool of_all = false;
  void* exceptions = nullptr;  // a search tree of the threads for which `of_all` is reversed
};

constinit Pauses pauses;
// Counts the calls that pause or resume. Relaxed: a thread that sees it move takes the lock.
std::atomic<uint64_t> generation{0};

// What a thread last found under the lock.
struct View {
  uint64_t generation;
  bool is_paused;
  bool are_others_paused;  // those without a call of their own
  bool are_all_paused;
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

const View& current_view() {
  if (view.generation != generation.load(kRelaxed)) {
    if (const Lock lock{pauses.mutex}) {
      view = {generation.load(kRelaxed), is_paused(thread_id()), pauses.of_all,
              pauses.of_all && pauses.exceptions == nullptr};
    }
  }
  return view;
}

bool has_window() { return settings().record_from != 0 || settings().record_until != 0; }

uint32_t cause(bool paused) {
  if (has_window()) {
    const auto now = static_cast<uint64_t>(clock::nanoseconds());
    const uint64_t until = settings().record_until;
    if (now < settings().record_from) return static_cast<uint32_t>(Unrecorded::kBeforeDelay);
    if (until != 0 && now >= until) return static_cast<uint32_t>(Unrecorded::kAfterDuration);
  }
  return paused ? static_cast<uint32_t>(Unrecorded::kPaused) : 0;
}

// The caller holds the lock.
void publish() {
  ambient.is_selective.store(has_window() || pauses.of_all || pauses.exceptions != nullptr,
                             kRelaxed);  // read in `is_selective`
}

}  // namespace

void start_selection() {
  if (const Lock lock{pauses.mutex}) publish();
}

bool set_paused(uint64_t tid, bool paused) {
  const Lock lock(pauses.mutex);
  if (!lock) return false;
  if (tid == 0) {
    tdestroy(pauses.exceptions, [](void* /*unused*/) {});
    pauses.exceptions = nullptr;
    pauses.of_all = paused;
  } else if (paused == pauses.of_all) {
    tdelete(key_of(tid), &pauses.exceptions, compare);
  } else if (tsearch(key_of(tid), &pauses.exceptions, compare) == nullptr) {
    return false;
  }
  generation.fetch_add(1, kRelaxed);
  publish();
  return true;
}

uint32_t why_unrecorded(uint32_t tid) noexcept {
  const View& seen = current_view();
  return cause(tid != 0 ? seen.is_paused : seen.are_others_paused);
}

uint64_t silence_while_selective(uint32_t tid) noexcept {
  const View& seen = current_view();
  const uint32_t why = cause(tid != 0 ? seen.is_paused : seen.are_all_paused);
  return why == static_cast<uint32_t>(Unrecorded::kPaused) ? seen.generation << 32 | why : why;
}

void inherit_selection() {
  // Another thread may have been changing the tree, so it is trusted only if the lock is free.
  const bool is_whole = pthread_mutex_trylock(&pauses.mutex.native) == 0;
  const bool paused = is_whole && this_thread.id != 0 ? is_paused(this_thread.id) : pauses.of_all;
  pauses = {.mutex = {}, .of_all = paused, .exceptions = nullptr};
  generation.fetch_add(1, kRelaxed);
  publish();
}

}  // namespace rocproxy::markers
