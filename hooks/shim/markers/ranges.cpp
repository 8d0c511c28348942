#include "markers/ranges.h"

#include <search.h>

#include <algorithm>
#include <tuple>

#include "base/guest.h"
#include "base/thread.h"
#include "markers/log.h"
#include "markers/selection.h"
#include "spool/events.h"
#include "spool/file.h"

namespace rocproxy::markers {
namespace {

using spool::RangeKind;

// These bound what a program that never ends its ranges costs us and the collector.
constexpr uint32_t kMostLevels = 256;
constexpr uint32_t kMostStarted = 65536;

struct Open {
  uint64_t id;        // 0 if it has no record
  Coverage coverage;  // at its beginning
};

struct Level {
  Open range;
  uint64_t parent;
  // These two are set only with --range.
  Step step;
  uint32_t rest;  // as in Match
};

struct Stack {
  Level* levels;
  uint32_t depth;
  uint64_t innermost;  // of those that have a record
};

constinit thread_local Stack stack{};

struct Started {
  Handle handle;
  Open range;
  Started* older;
  Started* newer;
  Step step;
};

struct AllStarted {
  Mutex mutex;
  void* by_handle = nullptr;  // a search tree
  Started* newest = nullptr;
  uint32_t count = 0;
};

constinit AllStarted started;
std::atomic<bool> told_of_levels{false};
std::atomic<bool> told_of_started{false};

[[gnu::cold]] void tell_once(std::atomic<bool>& told, const char* sentence) {
  // Relaxed: it only keeps the sentence from repeating.
  if (!told.exchange(true, kRelaxed)) spool::write_fact(spool::FactKey::kBlindSpot, sentence);
}

[[gnu::cold]] bool allocate_levels() {
  static pthread_key_t thread_end;
  static const bool has_key = pthread_key_create(&thread_end, [](void* levels) {
                                std::free(levels);
                                stack.levels = nullptr;
                              }) == 0;
  const PreserveErrno preserve_errno;
  stack.levels = try_allocate<Level>(kMostLevels).release();
  if (stack.levels == nullptr) spool::count_lost_event();
  if (has_key) pthread_setspecific(thread_end, stack.levels);
  return stack.levels != nullptr;
}

void enter(uint64_t id) {
  stack.innermost = id;
  this_thread.range = static_cast<uint32_t>(id);
}

Coverage coverage(bool is_of_thread) {
  const Coverage full{0, pauses_so_far()};
  return is_selective() ? coverage_while_selective(is_of_thread) : full;
}

[[gnu::noinline]] void end_carefully(const Open& range, Step step, bool is_pushed) {
  const Coverage first = range.coverage;
  const Coverage last = coverage(is_pushed);
  LeftOut left_out = LeftOut::kSome;
  if (first.silence != 0 && first.silence == last.silence) left_out = LeftOut::kAll;
  if (first.pauses != kLeavingOut && first.pauses == last.pauses) left_out = LeftOut::kNothing;
  // A step is open from before its first record until after its last, so that the trace has all
  // that was sent between the two.
  log_end(range.id, left_out, step);
  if (step != kNoStep) end_step(step, is_pushed);
}

[[gnu::noinline]] Coverage push_while_selective(const char* name, uint32_t level) {
  if (has_steps()) {
    const Match match = match_step(name, level == 0 ? 0 : stack.levels[level - 1].rest);
    stack.levels[level].rest = match.rest;
    stack.levels[level].step = match.is_step ? begin_step(true) : kNoStep;
  }
  return coverage_while_selective(true);
}

int compare_handles(const void* left, const void* right) {
  const Handle first = static_cast<const Started*>(left)->handle;
  const Handle second = static_cast<const Started*>(right)->handle;
  const auto is_less = [](const Handle& a, const Handle& b) {
    return std::tie(a.issuer, a.value) < std::tie(b.issuer, b.value);
  };
  return static_cast<int>(is_less(second, first)) - static_cast<int>(is_less(first, second));
}

// The caller holds the lock.
void set_newest(Started* range) {
  started.newest = range;
  // Release: pairs with `newest_started`.
  ambient.newest_started.store(range != nullptr ? static_cast<uint32_t>(range->range.id) : 0,
                               kRelease);
}

// The caller holds the lock. False if there is no memory, or the handle is in use.
bool add_started(Handle handle, Open range, Step step) {
  Buffer<Started> added = try_allocate<Started>(1);
  if (!added) return false;
  added[0] = {handle, range, started.newest, nullptr, step};
  const void* node = tsearch(added.get(), &started.by_handle, compare_handles);
  if (node == nullptr || *static_cast<Started* const*>(node) != added.get()) return false;
  if (started.newest != nullptr) started.newest->newer = added.get();
  ++started.count;
  set_newest(added.release());
  return true;
}

}  // namespace

void mark(const char* name) noexcept {
  const bool is_silent = is_selective() && coverage_while_selective(true).silence != 0;
  log_beginning(RangeKind::kMark, name, stack.innermost, std::min(stack.depth, kMostLevels),
                is_silent ? LeftOut::kAll : LeftOut::kNothing);
}

int push(const char* name) noexcept {
  const uint32_t level = stack.depth++;
  if (level >= kMostLevels) [[unlikely]] {
    tell_once(told_of_levels,
              "Ranges nested more than 256 deep are not recorded. Is a roctxRangePop missing?");
  } else if (stack.levels != nullptr || allocate_levels()) {
    Level& pushed = stack.levels[level];
    pushed.range.coverage = {0, pauses_so_far()};
    if (is_selective()) [[unlikely]] {
      pushed.range.coverage = push_while_selective(name, level);
    }
    pushed.parent = stack.innermost;
    pushed.range.id = log_beginning(RangeKind::kPush, name, stack.innermost, level);
    if (pushed.range.id != 0) {
      enter(pushed.range.id);
    } else if (pushed.step != kNoStep) {
      end_step(pushed.step, true);
    }
  }
  return static_cast<int>(level);
}

int pop() noexcept {
  if (stack.depth == 0) return -1;
  const uint32_t level = --stack.depth;
  if (level < kMostLevels && stack.levels != nullptr && stack.levels[level].range.id != 0) {
    const Level& popped = stack.levels[level];
    enter(popped.parent);
    if (popped.range.coverage.pauses == pauses_so_far() && !is_selective()) [[likely]] {
      log_end(popped.range.id, LeftOut::kNothing);
    } else {
      end_carefully(popped.range, popped.step, true);
    }
  }
  return static_cast<int>(level);
}

void start(const char* name, Handle handle) noexcept {
  const Lock lock(started.mutex);
  if (started.count == kMostStarted) {
    tell_once(told_of_started,
              "Ranges started while 65,536 others were open are not recorded. Is a roctxRangeStop "
              "missing?");
    return;
  }
  if (!lock) return spool::count_lost_event();
  const bool is_step = is_selective() && has_steps() && match_step(name, 0).is_step;
  const Step step = is_step ? begin_step(false) : kNoStep;
  const Coverage first = coverage(false);
  const uint64_t id = log_beginning(RangeKind::kStart, name, 0, 0);
  if (id != 0 && add_started(handle, {id, first}, step)) return;
  if (id != 0) spool::count_lost_event();
  if (step != kNoStep) end_step(step, false);
}

void stop(Handle handle) noexcept {
  const Lock lock(started.mutex);
  const Started key{handle, {}, nullptr, nullptr, {}};
  const void* node = lock ? tfind(&key, &started.by_handle, compare_handles) : nullptr;
  if (node == nullptr) return;
  const Buffer<Started> owned(*static_cast<Started* const*>(node));
  const Started& found = owned[0];
  tdelete(&key, &started.by_handle, compare_handles);
  --started.count;
  if (found.older != nullptr) found.older->newer = found.newer;
  if (found.newer != nullptr) {
    found.newer->older = found.older;
  } else {
    set_newest(found.older);
  }
  end_carefully(found.range, found.step, false);
}

bool is_started(Handle handle) noexcept {
  const Lock lock(started.mutex);
  const Started key{handle, {}, nullptr, nullptr, {}};
  return lock && tfind(&key, &started.by_handle, compare_handles) != nullptr;
}

void forget() {
  // The depth stays, so that the child's pops return what they would without us.
  if (stack.levels != nullptr) std::fill_n(stack.levels, kMostLevels, Level{});
  enter(0);
  started = {};
  set_newest(nullptr);
  forget_log();
  inherit_selection();
}

}  // namespace rocproxy::markers
