// Runs work-groups on several cores, with a result that does not depend on how many there are.
//
// A round cuts the next work-groups into a fixed number of shares. Each share sees memory as it was
// when the round began, and its own stores, which a GPU's caches would allow too. Afterwards the
// shares commit their stores in order. A share that uses an atomic, a coherent load or a fence,
// that faults, or that runs too long, is thrown away with all later ones, to be run again one by
// one.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "compute/scheduler/workers.h"
#include "compute/scheduler/workgroup.h"

namespace rocproxy::sim::compute {

class Rounds {
 public:
  static constexpr size_t kShares = 16;

  struct Result {
    u64 groups = 0;  // that have run
    u64 executed = 0;
    bool needs_order = false;
  };

  explicit Rounds(Environment& environment);

  // Runs some work-groups from `first` on, each of about `typical` instructions.
  Result run(Plan& plan, u64 first, u64 typical, Counters& counters);

 private:
  struct alignas(64) Share {
    u64 first = 0;
    u64 end = 0;
    Counters counters;
    u64 executed = 0;
    StoreBuffer stores;
  };

  struct Thread {
    explicit Thread(Environment& environment) : core(environment) {}
    Core core;
    Workgroup group;
  };

  bool run_share(Plan& plan, size_t number, Thread& thread);

  std::array<Share, kShares> shares_;
  std::atomic<size_t> first_failed_ = kShares;
  std::vector<std::unique_ptr<Thread>> threads_;
  Workers workers_{kShares};
};

}  // namespace rocproxy::sim::compute
