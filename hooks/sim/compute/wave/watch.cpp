#include "compute/wave/watch.h"

#include <algorithm>
#include <utility>

namespace rocproxy::sim::compute {
namespace {

// A loop that also stores, such as one with a heartbeat, is a wait after this many rounds.
constexpr u64 kRetriesWithStores = 64;
// A compiler may copy a loop's first read to a place before the loop, at most so far from it.
constexpr u64 kLongestLoopEntry = 48;
// A wait that backs off may double its rounds, and add this many instructions.
constexpr u64 kLengthSlack = 32;
// A long wait may do a little more once in so many rounds, such as to look at an abort flag.
constexpr u64 kRetriesPerAside = 64;

}  // namespace

bool Watch::are_alike(const Progress& round, const Progress& previous) {
  const auto [shorter, longer] = std::minmax(round.executed, previous.executed);
  return longer <= std::min(2 * shorter + kLengthSlack, kLongestRetry) &&
         round.trail == previous.trail && (round.stores == 0) == (previous.stores == 0);
}

// A round that touches other memory may also be a step through an array. It gets the benefit of the
// doubt only if the previous round was clearly no such step.
bool Watch::may_begin_wait(const Progress& round, const Progress& previous) {
  const bool follows_work = previous.stores != 0 || previous.executed > kLongestRetry;
  return round.stores == 0 && round.executed <= kLongestRetry &&
         (follows_work || (round.trail == 0 && round.executed <= previous.executed));
}

Watch::Finding Watch::observe(const Read& read, Tally& tally) {
  const u64 trail_before = trail_;
  note_access(read.address);
  // An atomic's store comes after its read, and so belongs to the next round.
  const Progress now{executed(tally), trail_, stores_ - read.own_stores};
  const auto known = entries();
  const auto found =
      std::ranges::find(known, read.address, [](const Entry& entry) { return entry.read.address; });
  if (found == known.end()) {
    entries_[next_++ % entries_.size()] = {read, now, tally, {kLongestRetry + 1, 0, 0}, 0, tally};
    used_ = std::min(next_, entries_.size());
    return Finding::kNew;
  }

  Entry& entry = *found;
  const Progress round{now.executed - entry.at_read.executed, trail_before - entry.at_read.trail,
                       now.stores - entry.at_read.stores};
  const bool is_same = read.digest == entry.read.digest;
  const bool is_in_loop = read.pc == entry.read.pc || round.executed <= kLongestLoopEntry;
  const bool is_alike = are_alike(round, entry.round);
  const bool is_aside = !is_alike && round.executed <= kLongestRetry && round.stores == 0 &&
                        entry.retries >= entry.retries_at_aside + kRetriesPerAside;
  const bool continues = is_alike || is_aside;
  const bool begins = !continues && is_in_loop && may_begin_wait(round, entry.round);
  if (!continues) {
    entry.is_counted_as_wait = false;
    entry.retries = entry.retries_at_aside = 0;
    entry.before_retries = begins ? entry.tally_at_read : tally;
  }

  Finding finding = Finding::kNew;
  if ((continues || begins) && is_same) {
    finding = Finding::kSame;
    ++entry.retries;
  } else if (continues || begins) {
    finding = note_change(entry, read, round, begins, tally);
  }
  entry.read = read;
  entry.at_read = now;
  entry.tally_at_read = tally;
  if (is_aside || entry.retries == 0) entry.retries_at_aside = entry.retries;
  if (!is_aside) entry.round = round;
  return finding;
}

Watch::Finding Watch::note_change(Entry& entry, const Read& read, const Progress& round,
                                  bool is_first_round, Tally& tally) {
  // One round proves nothing if it may be a step through an array. Neither does a plain load, which
  // may be a look-up in a table, with only the first lane staying at one address.
  const bool is_evident = read.is_coherent && (!is_first_round || round.trail == 0);
  const u64 needed = round.stores != 0 ? kRetriesWithStores : (is_evident ? 0 : 1);
  const u64 retries = std::exchange(entry.retries, 0);
  const bool is_on_peer = tally.peers.total() != entry.before_retries.peers.total();
  const u64 waits = tally.waits;
  const u64 peer_waits = tally.peer_waits;
  if (retries >= needed) {
    rewind(entry, tally);
  } else {
    // These rounds stay counted, but each may have been a wait.
    tally.waits += is_first_round && read.is_coherent ? 1 : retries;
  }
  tally.peer_waits = peer_waits + (is_on_peer ? tally.waits - waits : 0);
  entry.before_retries = tally;
  return retries != 0 || needed == 0 ? Finding::kChanged : Finding::kNew;
}

void Watch::rewind(Entry& entry, Tally& tally) {
  const u64 kept = entry.before_retries.total();
  discounted_ += tally.total() - kept;
  const u64 waits = tally.waits + (std::exchange(entry.is_counted_as_wait, true) ? 0 : 1);
  tally = entry.before_retries;
  tally.waits = waits;
  for (Entry& other : entries()) {
    if (other.before_retries.total() > kept) other.before_retries = tally;
    if (other.tally_at_read.total() > kept) other.tally_at_read = tally;
  }
}

}  // namespace rocproxy::sim::compute
