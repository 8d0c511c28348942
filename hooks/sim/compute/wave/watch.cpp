#include "compute/wave/watch.h"

#include <algorithm>
#include <span>

namespace rocproxy::sim::compute {
namespace {

// A loop that also stores, such as one with a heartbeat, is taken for a wait after this many
// rounds.
constexpr u64 kRetriesWithStores = 64;

}  // namespace

Watch::Finding Watch::observe(u64 address, u64 digest, Tally& tally) {
  const u64 now = executed(tally);
  const auto known = std::span(entries_).first(used_);
  const auto found = std::ranges::find(known, address, &Entry::address);
  if (found == known.end()) {
    entries_[next_++ % entries_.size()] = {address, digest, 0, 0, now, trail_, stores_, tally};
    used_ = std::min(next_, entries_.size());
    return Finding::kNew;
  }

  Entry& entry = *found;
  const u64 round_trail = trail_ - entry.trail;
  const bool is_same = digest == entry.digest;
  const bool is_short = now - entry.executed <= kLongestRetry;
  const bool repeats = is_short && (entry.retries == 0 || round_trail == entry.round_trail);
  const bool is_idle = stores_ == entry.stores || entry.retries >= kRetriesWithStores;
  // A loop that streams through memory stays at 1, so that each round is held against the last.
  const u64 retries = is_same && is_short ? (repeats ? entry.retries + 1 : 1) : 0;
  if (!repeats || !is_idle) {
    entry.first = tally;
  } else if (!is_same) {
    rewind(entry, tally);
  }
  entry = {address, digest, retries, round_trail, now, trail_, stores_, entry.first};
  if (!repeats) return Finding::kNew;
  return is_same ? Finding::kSame : Finding::kChanged;
}

void Watch::rewind(const Entry& entry, Tally& tally) {
  const u64 first = entry.first.total();
  discounted_ += tally.total() - first;
  const u64 waits = tally.waits + 1;
  tally = entry.first;
  tally.waits = waits;
  for (Entry& other : std::span(entries_).first(used_)) {
    if (other.first.total() > first) other.first = tally;
  }
}

}  // namespace rocproxy::sim::compute
