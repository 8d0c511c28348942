#include "status/waits.h"

#include <algorithm>

#include "base/atomic.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "hsa/api.h"

// Every access here is relaxed: these are hints, and nothing is reached through them.
namespace rocproxy::waits {
namespace {

constexpr int kSightingBits = 12;

struct Sighting {
  uint64_t ticks;
  uint64_t seal;  // ticks ^ signal. It shows when two writers have mixed their fields
};

Sighting sightings[size_t{1} << kSightingBits];
Waiter waiters[kWaiters];

Sighting& sighting_of(uint64_t signal) { return sightings[hash(signal, kSightingBits)]; }

// Null if the places near the thread's own are taken.
Waiter* enter(uint64_t signal, uint32_t tid) {
  constexpr uint32_t kTries = 8;
  for (uint32_t offset = 0; offset < kTries; ++offset) {
    Waiter& place = waiters[(tid + offset) % kWaiters];
    uint64_t free = 0;
    if (shared(place.signal).compare_exchange_strong(free, signal, kRelaxed)) {
      shared(place.tid).store(tid, kRelaxed);
      return &place;
    }
  }
  return nullptr;
}

template <auto& next>
int64_t wait(hsa::Signal signal, uint32_t condition, int64_t compared, uint64_t timeout,
             uint32_t state) {
  Waiter* place = enter(signal.handle, thread_id());
  const int64_t value = next(signal, condition, compared, timeout, state);
  if (place != nullptr) shared(place->signal).store(0, kRelaxed);
  if (value <= 0) note_spent(signal.handle, clock::ticks());
  return value;
}

}  // namespace

void hook() {
  hsa::signal_wait_relaxed.hook(wait<hsa::signal_wait_relaxed>);
  hsa::signal_wait_scacquire.hook(wait<hsa::signal_wait_scacquire>);
}

Waiter waiter(size_t place) noexcept {
  return {shared(waiters[place].signal).load(kRelaxed), shared(waiters[place].tid).load(kRelaxed)};
}

void note_spent(uint64_t signal, uint64_t ticks) noexcept {
  Sighting& sighting = sighting_of(signal);
  shared(sighting.ticks).store(ticks, kRelaxed);
  shared(sighting.seal).store(ticks ^ signal, kRelaxed);
}

uint64_t last_spent(uint64_t signal) noexcept {
  Sighting& sighting = sighting_of(signal);
  const uint64_t ticks = shared(sighting.ticks).load(kRelaxed);
  return (shared(sighting.seal).load(kRelaxed) ^ ticks) == signal ? ticks : 0;
}

void forget() { std::ranges::fill(waiters, Waiter{}); }

}  // namespace rocproxy::waits
