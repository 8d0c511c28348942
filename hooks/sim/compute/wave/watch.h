// Notices that a wave is waiting: it reads one address again and again, and does little between.
//
// Such a wave must let others run, and its retries must not count as work, since their number
// depends on timing. They are known to be retries only once the value changes. Then the wave's
// tally goes back to what it was at the first read, as if that read had found the new value.
//
// What a wave does between two reads of an address is a *round*. The rounds of a wait are short and
// alike. Rounds that differ from each other are work, and stay counted.
#pragma once

#include <array>
#include <span>

#include "compute/emulator.h"
#include "compute/numbers/lanes.h"
#include "compute/wave/peers.h"

namespace rocproxy::sim::compute {

// Counters, with room for the instructions that are not counted.
struct Tally {
  std::array<u64, static_cast<size_t>(InstructionClass::kCount) + 1> instructions{};
  u64 bytes_read = 0;
  u64 bytes_written = 0;
  u64 waits = 0;
  u64 peer_waits = 0;
  PeerTally peers;

  [[nodiscard]] u64 total() const {
    u64 sum = 0;
    for (size_t kind = 0; kind + 1 < instructions.size(); ++kind) sum += instructions[kind];
    return sum;
  }
  void add_to(Counters& counters) const {
    for (size_t kind = 0; kind < counters.instructions.size(); ++kind) {
      counters.instructions[kind] += instructions[kind];
    }
    counters.bytes_read += bytes_read;
    counters.bytes_written += bytes_written;
    counters.waits += waits;
    counters.peer_waits += peer_waits;
    peers.add_to(counters);
  }
};

// A loop with more instructions than this is at work, whatever it reads.
constexpr u64 kLongestRetry = 512;

class Watch {
 public:
  struct Read {
    u64 pc;
    u64 address;  // of the first active lane
    u64 digest;   // stands for the values that were read
    bool is_coherent;
    u64 own_stores = 0;  // made by this instruction, if it is an atomic
  };

  enum class Finding : u8 {
    kNew,      // the first read of this address, or the first after other work
    kSame,     // a retry
    kChanged,  // a retry that found another value
  };

  void reset() { used_ = next_ = discounted_ = 0; }

  // Every access leaves a trail. Two rounds that leave the same one touch the same memory.
  void note_access(u64 address) { trail_ += address; }
  // A wave does not wait for an address that it writes to itself.
  void note_store(u64 address) {
    ++stores_;
    for (Entry& entry : entries()) {
      if (entry.read.address == address) entry.retries = 0;
    }
  }
  [[nodiscard]] u64 stores() const { return stores_; }

  Finding observe(const Read& read, Tally& tally);

  // All that the wave has executed, retries too.
  [[nodiscard]] u64 executed(const Tally& tally) const { return tally.total() + discounted_; }

 private:
  // How far the wave has come, or for a round, how far it came in it.
  struct Progress {
    u64 executed;
    u64 trail;
    u64 stores;
  };

  struct Entry {
    Read read;  // the latest
    Progress at_read;
    Tally tally_at_read;
    Progress round;  // the latest, unless that was an aside
    u64 retries;     // in a row that found the same value
    Tally before_retries;
    bool is_counted_as_wait = false;  // once, however often the value changes
    u64 retries_at_aside = 0;
  };

  [[nodiscard]] std::span<Entry> entries() { return std::span(entries_).first(used_); }
  static bool are_alike(const Progress& round, const Progress& previous);
  static bool may_begin_wait(const Progress& round, const Progress& previous);
  // Takes back the rounds before a read that found another value, if they were a wait.
  Finding note_change(Entry& entry, const Read& read, const Progress& round, bool is_first_round,
                      Tally& tally);
  void rewind(Entry& entry, Tally& tally);

  u64 trail_ = 0;
  u64 stores_ = 0;
  u64 discounted_ = 0;
  size_t used_ = 0;
  size_t next_ = 0;
  std::array<Entry, 8> entries_{};
};

}  // namespace rocproxy::sim::compute
