#include "compute/wave/peers.h"

#include <algorithm>
#include <utility>

namespace rocproxy::sim::compute {

PeerTally::Peer& PeerTally::peer_of(u64 owner) {
  const auto found =
      std::ranges::find(peers_, owner, [](const Peer& peer) { return peer.accesses.owner; });
  return found != peers_.end() ? *found : peers_.emplace_back(Peer{{.owner = owner}});
}

void PeerTally::add_read(u64 owner, u64 instruction, u64 bytes) {
  Peer& peer = peer_of(owner);
  if (std::exchange(peer.last_instruction, instruction) != instruction) ++peer.accesses.reads;
  peer.accesses.bytes_read += bytes;
}

void PeerTally::add_write(u64 owner, u64 instruction, u64 bytes) {
  Peer& peer = peer_of(owner);
  if (std::exchange(peer.last_instruction, instruction) != instruction) ++peer.accesses.writes;
  peer.accesses.bytes_written += bytes;
}

void PeerTally::add_atomic(u64 owner, u64 bytes) {
  PeerAccesses& accesses = peer_of(owner).accesses;
  ++accesses.atomics;
  accesses.atomic_bytes += bytes;
}

u64 PeerTally::total() const {
  u64 sum = 0;
  for (const auto& [one, unused] : peers_) sum += one.reads + one.writes + one.atomics;
  return sum;
}

void PeerTally::add_to(Counters& counters) const {
  for (const Peer& peer : peers_) add_accesses(counters, peer.accesses);
}

void add_accesses(Counters& counters, const PeerAccesses& more) {
  auto sum = std::ranges::lower_bound(counters.peers, more.owner, {}, &PeerAccesses::owner);
  if (sum == counters.peers.end() || sum->owner != more.owner) {
    sum = counters.peers.insert(sum, {.owner = more.owner});
  }
  sum->reads += more.reads;
  sum->writes += more.writes;
  sum->atomics += more.atomics;
  sum->bytes_read += more.bytes_read;
  sum->bytes_written += more.bytes_written;
  sum->atomic_bytes += more.atomic_bytes;
}

}  // namespace rocproxy::sim::compute
