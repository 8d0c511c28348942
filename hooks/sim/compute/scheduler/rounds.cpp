#include "compute/scheduler/rounds.h"

#include <algorithm>
#include <new>

namespace rocproxy::sim::compute {
namespace {

constexpr u64 kInstructionsPerShare = 16'000;
// These bound how long a round keeps the other queues waiting, and the memory that it takes.
constexpr u64 kMostPerShare = 4'000'000;
constexpr size_t kMostHeldBytes = 8 << 20;

void add(Counters& sum, const Counters& more) {
  sum.waves += more.waves;
  for (size_t kind = 0; kind < sum.instructions.size(); ++kind) {
    sum.instructions[kind] += more.instructions[kind];
  }
  sum.bytes_read += more.bytes_read;
  sum.bytes_written += more.bytes_written;
  sum.waits += more.waits;
  sum.peer_waits += more.peer_waits;
  for (const PeerAccesses& peer : more.peers) add_accesses(sum, peer);
}

}  // namespace

Rounds::Rounds(Environment& environment) {
  while (threads_.size() < workers_.threads()) {
    threads_.push_back(std::make_unique<Thread>(environment));
  }
}

bool Rounds::run_share(Plan& plan, size_t number, Thread& thread) {
  Share& share = shares_[number];
  share.stores.clear();
  share.counters = {};
  share.executed = 0;
  thread.core.refresh();
  thread.core.held_stores = &share.stores;
  try {
    for (u64 group = share.first; group < share.end; ++group) {
      thread.group.start(plan, group);
      while (!thread.group.has_ended()) {
        share.executed += thread.group.run(thread.core).executed;
        // Relaxed: it only saves work that would be thrown away.
        if (share.executed > kMostPerShare || share.stores.bytes_held() > kMostHeldBytes ||
            first_failed_.load(std::memory_order_relaxed) < number) {
          return false;
        }
      }
      thread.group.add_to(share.counters);
    }
    return true;
  } catch (const NeedsOrder&) {
    return false;
  } catch (const Faulted&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

Rounds::Result Rounds::run(Plan& plan, u64 first, u64 typical, Counters& counters) {
  const u64 left = plan.group_count - first;
  const u64 each = std::clamp<u64>(kInstructionsPerShare / typical, 1, (left - 1) / kShares + 1);
  size_t count = 0;
  for (u64 taken = 0; count < kShares && taken < left; taken += each, ++count) {
    shares_[count].first = first + taken;
    shares_[count].end = first + std::min(taken + each, left);
  }

  first_failed_ = count;
  workers_.run(count, [&](size_t number, size_t thread) {
    if (number > first_failed_ || run_share(plan, number, *threads_[thread])) return;
    size_t known = first_failed_;
    while (number < known && !first_failed_.compare_exchange_weak(known, number)) {
    }
  });

  Result result{.needs_order = first_failed_ < count};
  for (const Share& share : std::span(shares_).first(first_failed_)) {
    share.stores.commit();
    add(counters, share.counters);
    result.groups += share.end - share.first;
    result.executed += share.executed;
  }
  return result;
}

}  // namespace rocproxy::sim::compute
