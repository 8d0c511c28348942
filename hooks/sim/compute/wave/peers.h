// Counts one wave's accesses to the memory of peers. It is copied with the wave's tally, and so the
// retries of a wait are left out of it too.
#pragma once

#include <vector>

#include "compute/emulator.h"
#include "compute/numbers/lanes.h"

namespace rocproxy::sim::compute {

class PeerTally {
 public:
  // `instruction` tells the wave's instructions apart, since the lanes of one may come in pieces.
  void add_read(u64 owner, u64 instruction, u64 bytes);
  void add_write(u64 owner, u64 instruction, u64 bytes);
  void add_atomic(u64 owner, u64 bytes);

  // Of reads, writes and atomics.
  [[nodiscard]] u64 total() const;
  void add_to(Counters& counters) const;

 private:
  struct Peer {
    PeerAccesses accesses;
    u64 last_instruction = 0;
  };

  Peer& peer_of(u64 owner);

  std::vector<Peer> peers_;
};

void add_accesses(Counters& counters, const PeerAccesses& more);

}  // namespace rocproxy::sim::compute
