#include "status/copy_backlog.h"

#include <algorithm>

#include "base/atomic.h"
#include "status/live_signals.h"
#include "status/waits.h"

namespace rocproxy::copy_backlog {
namespace {

constexpr size_t kMostSignals = 16384;

// Relaxed throughout: `live_signals` checks a handle before it is used.
std::atomic<uint64_t> noted[kMostSignals];  // a ring
std::atomic<uint64_t> noted_count{0};

uint64_t taken_count = 0;
Pending pending[kMostSignals];
size_t pending_count = 0;

bool is_finished(const Pending& one) {
  return waits::last_spent(one.signal) > one.noted ||
         live_signals::read(one.signal).value_or(0) <= 0;
}

void drop_finished(uint64_t ticks) {
  size_t kept = 0;
  bool follows_finished = false;
  for (Pending one : std::span(pending, pending_count)) {
    if (is_finished(one)) {
      follows_finished = true;
      continue;
    }
    if (follows_finished) one.advanced = ticks;
    pending[kept++] = one;
  }
  pending_count = kept;
}

}  // namespace

void note(uint64_t signal) noexcept {
  noted[noted_count.fetch_add(1, kRelaxed) % kMostSignals].store(signal, kRelaxed);
}

uint64_t recent(size_t back) noexcept {
  const uint64_t count = noted_count.load(kRelaxed);
  return back < count ? noted[(count - 1 - back) % kMostSignals].load(kRelaxed) : 0;
}

std::span<const Pending> update(uint64_t ticks) {
  const uint64_t count = noted_count.load(kRelaxed);
  taken_count = std::max(taken_count, count - std::min(count, kMostSignals));
  for (; taken_count < count; ++taken_count) {
    // When there is no room, the newest takes the last place: it is the likeliest to be waited for.
    pending_count = std::min(pending_count + 1, kMostSignals);
    pending[pending_count - 1] = {noted[taken_count % kMostSignals].load(kRelaxed), ticks, 0};
  }
  drop_finished(ticks);
  return {pending, pending_count};
}

void forget() {
  noted_count.store(0, kRelaxed);
  taken_count = 0;
  pending_count = 0;
}

}  // namespace rocproxy::copy_backlog
