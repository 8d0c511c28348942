#include "timing/program_signals.h"

#include <span>

#include "base/clock.h"
#include "base/guest.h"
#include "base/hash.h"
#include "hsa/api.h"
#include "spool/thread_log.h"
#include "timing/gpu_clock.h"

namespace rocproxy::timing::program_signals {
namespace {

enum State : uint64_t { kGone, kIdle, kArming, kPending, kTainted };

// A state and a count of changes, so that one compare-and-swap proves that nothing happened since
// the word was read. That is all the locking that the submit path needs.
struct Word {
  uint64_t bits;
  [[nodiscard]] State state() const { return static_cast<State>(bits & 7); }
  [[nodiscard]] Word then(State next) const { return {((bits | 7) + 1) | next}; }
};

// What is using a signal. Readers copy it and then confirm by the word that it did not change.
struct Use {
  uint64_t queue;  // 0 for a copy
  uint64_t index;
  uint64_t gpu;
  Stamps before;  // for a copy, `start` is when it was submitted
};

// Relaxed, here and in `assign`: the entry's word orders both.
Use copy_of(Use& use) {
  const auto load = [](uint64_t& field) { return shared(field).load(kRelaxed); };
  return {load(use.queue),
          load(use.index),
          load(use.gpu),
          {load(use.before.start), load(use.before.end)}};
}

void assign(Use& use, const Use& from) {
  shared(use.queue).store(from.queue, kRelaxed);
  shared(use.index).store(from.index, kRelaxed);
  shared(use.gpu).store(from.gpu, kRelaxed);
  shared(use.before.start).store(from.before.start, kRelaxed);
  shared(use.before.end).store(from.before.end, kRelaxed);
}

struct Entry {
  hsa::AmdSignal* signal;  // never changes; the runtime reuses addresses, and so entries are reused
  uint64_t word;
  Use use;

  // Acquire, and release in `change`: a pending word follows its use, and an idle one the last
  // read of the stamps.
  Word load() { return {shared(word).load(kAcquire)}; }
  bool change(Word from, State to) {
    return shared(word).compare_exchange_strong(from.bits, from.then(to).bits, kAcquireRelease);
  }
  void force(State to) {
    while (!change(load(), to)) {
    }
  }
  // Acquire: pairs with the GPU's decrement, which follows its stamps.
  [[nodiscard]] bool is_spent() const { return shared(signal->value).load(kAcquire) <= 0; }
};

constexpr int kPlaceBits = 18;
constexpr size_t kPlaces = size_t{1} << kPlaceBits;
constexpr uint32_t kMostSignals = kPlaces / 2;

struct Table {
  Mutex mutex;  // for adding entries, and between a poll and the destruction of a signal
  Entry* entries = nullptr;
  uint32_t* places = nullptr;  // open addressing: 1 + an entry's number, or 0
  uint32_t count = 0;
};

constinit Table table;

// The place that holds `signal`, or the empty one where it belongs.
uint32_t& place_of(const hsa::AmdSignal* signal) {
  for (size_t at = hash(reinterpret_cast<uintptr_t>(signal), kPlaceBits);;
       at = (at + 1) % kPlaces) {
    const uint32_t number = shared(table.places[at]).load(kAcquire);  // pairs with `add`
    if (number == 0 || table.entries[number - 1].signal == signal) return table.places[at];
  }
}

Entry* find(hsa::Signal handle) {
  if (table.places == nullptr) return nullptr;
  hsa::AmdSignal* signal = hsa::fields_of(handle);
  // Acquire: pairs with `add`.
  const uint32_t number = shared(place_of(signal)).load(kAcquire);
  Entry* entry = number != 0 ? &table.entries[number - 1] : nullptr;
  return entry != nullptr && entry->signal == signal ? entry : nullptr;
}

void add(hsa::Signal handle) {
  const Lock lock(table.mutex);
  if (!lock || table.places == nullptr) return;
  uint32_t& place = place_of(hsa::fields_of(handle));
  if (place == 0) {
    if (table.count == kMostSignals) return;
    table.entries[table.count].signal = hsa::fields_of(handle);
    // Release: pairs with `place_of` and `find`, which then read the entry.
    shared(place).store(++table.count, kRelease);
  }
  table.entries[place - 1].force(kIdle);
}

void collect_copy(Entry& entry, Word word, const Use& use) {
  // A copy engine's stamps lie outside the signal's public part, and the runtime complains when
  // it is asked for them early. So the signal's value decides whether the copy has finished.
  if (!entry.is_spent()) return;
  const PreserveErrno preserve_errno;
  hsa::TimeSpan span{};
  const hsa::Status status =
      hsa::amd_profiling_get_async_copy_time({reinterpret_cast<uintptr_t>(entry.signal)}, &span);
  const int64_t start = system_to_nanoseconds(span.start);
  const int64_t end = system_to_nanoseconds(span.end);
  if (status == hsa::kSuccess && start <= end && end >= static_cast<int64_t>(use.before.start)) {
    if (!entry.change(word, kIdle)) return;
    (void)spool::append(spool::ChunkKind::kTimes, spool::TimeRecord{0, 0, use.index, start, end});
  } else {
    entry.change(word, kTainted);  // the program lowered the value itself
  }
}

// Records the time of the signal's user if that has finished, which leaves the signal idle.
void collect(Entry& entry) {
  const Word word = entry.load();
  if (word.state() != kPending) return;
  const Use use = copy_of(entry.use);
  if (use.queue == 0) {
    collect_copy(entry, word, use);
    return;
  }
  const Stamps stamps = read_stamps(*entry.signal);
  if (are_fresh(stamps, use.before) && entry.change(word, kIdle)) {
    record_packet_time(static_cast<uint32_t>(use.queue), use.index, {use.gpu}, stamps);
  }
}

// For a new user: collects the last one's time, or taints the signal if that one is unfinished.
Word make_way(Entry& entry) {
  for (;;) {
    collect(entry);
    const Word word = entry.load();
    if (word.state() != kPending && word.state() != kArming) return word;
    entry.change(word, kTainted);
  }
}

void arm(Entry& entry, auto describe_use) {
  Word word = make_way(entry);
  while (word.state() == kIdle && !entry.change(word, kArming)) word = make_way(entry);
  if (word.state() != kIdle) return;
  assign(entry.use, describe_use());
  entry.change(word.then(kArming), kPending);  // fails if another user has tainted it meanwhile
}

hsa::Status create(int64_t value, uint32_t count, const hsa::Agent* users, hsa::Signal* created) {
  const hsa::Status status = hsa::signal_create(value, count, users, created);
  if (status == hsa::kSuccess) add(*created);
  return status;
}

hsa::Status create_with_flags(int64_t value, uint32_t count, const hsa::Agent* users,
                              uint64_t flags, hsa::Signal* created) {
  const hsa::Status status = hsa::amd_signal_create(value, count, users, flags, created);
  // Another process could stamp a shared signal without our knowing.
  if (status == hsa::kSuccess && (flags & hsa::kSharedSignal) == 0) add(*created);
  return status;
}

hsa::Status destroy(hsa::Signal signal) {
  before_destroy(signal);
  return hsa::signal_destroy(signal);
}

}  // namespace

void hook() {
  auto entries = try_allocate<Entry>(kMostSignals);
  auto places = try_allocate<uint32_t>(kPlaces);
  if (!entries || !places) return;
  table.entries = entries.release();
  table.places = places.release();
  hsa::signal_create.hook(create);
  hsa::amd_signal_create.hook(create_with_flags);
  hsa::signal_destroy.hook(destroy);
}

void time_packet(hsa::Signal signal, uint32_t queue, uint64_t index, hsa::Agent gpu) noexcept {
  if (Entry* entry = find(signal)) {
    arm(*entry, [&] { return Use{queue, index, gpu.handle, read_stamps(*entry->signal)}; });
  }
}

void prepare_copy(hsa::Signal signal) noexcept {
  Entry* entry = find(signal);
  if (entry == nullptr) return;
  // With a spent signal, nothing would show when the copy is done.
  if (make_way(*entry).state() == kIdle && entry->is_spent()) entry->force(kTainted);
}

void time_copy(hsa::Signal signal, uint64_t copy, int64_t submitted_ns) noexcept {
  // The GPU's clock can be this far off, and a copy that "ended" any earlier has stale stamps.
  constexpr int64_t kSkew = 100 * clock::kMicrosecond;
  if (Entry* entry = find(signal)) {
    arm(*entry, [&] { return Use{0, copy, 0, {static_cast<uint64_t>(submitted_ns - kSkew), 0}}; });
  }
}

void taint(hsa::Signal signal) noexcept {
  Entry* entry = find(signal);
  if (entry != nullptr && make_way(*entry).state() == kIdle) entry->force(kTainted);
}

void follow(hsa::Signal signal) noexcept {
  Entry* entry = find(signal);
  if (entry == nullptr || entry->load().state() == kGone) add(signal);
}

void before_destroy(hsa::Signal signal) noexcept {
  Entry* entry = find(signal);
  if (entry == nullptr || entry->load().state() == kGone) return;
  const Lock lock(table.mutex);
  collect(*entry);
  entry->force(kGone);
}

void before_store(hsa::Signal signal) noexcept {
  Entry* entry = find(signal);
  if (entry == nullptr) return;
  collect(*entry);
  const Word word = entry->load();
  if (word.state() == kTainted && entry->is_spent()) entry->change(word, kIdle);
}

void poll() {
  const Lock lock(table.mutex);
  if (!lock) return;
  for (Entry& entry : std::span(table.entries, table.count)) collect(entry);
}

void forget_all() {
  std::free(table.entries);
  std::free(table.places);
  table = {};
}

}  // namespace rocproxy::timing::program_signals
