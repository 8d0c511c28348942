#include "calls/streams.h"

#include <algorithm>
#include <iterator>

#include "base/guest.h"
#include "rocproxy/spool.h"

namespace rocproxy::calls::streams {

constinit Entry detail::table[size_t{1} << kSlotBits]{};
constinit Entry detail::null_stream{};
constinit std::atomic<uint32_t> detail::open_captures{0};

namespace {

constexpr size_t kMostProbes = 128;

constinit Mutex mutex;  // for adding to the table; reading it takes no lock
constinit Entry unknown{0, spool::kNoStream, 0};  // stands for those that the table has no room for
constinit thread_local Entry own_stream{};

// Relaxed, like the entries.
std::atomic<uint64_t> numbered{0};
std::atomic<uint32_t> captures_begun{0};
std::atomic<uint32_t> captures[1024];  // each open capture, at its number modulo the size
std::atomic<const Entry*> origins[std::size(captures)];  // the stream on which each began

uint32_t next_number() {
  return std::min<uint64_t>(numbered.fetch_add(1, kRelaxed) + 1, spool::kNoStream);
}

bool is_open(uint32_t capture) {
  return capture != 0 && captures[capture % std::size(captures)].load(kRelaxed) == capture;
}

// The first entry on the handle's path that is `wanted`. The path ends at one that was never used.
Entry* probe(uint64_t handle, auto wanted) {
  const size_t first = hash(handle, detail::kSlotBits);
  for (size_t step = 0; step < kMostProbes; ++step) {
    Entry& entry = detail::table[(first + step) % std::size(detail::table)];
    if (wanted(entry)) return &entry;
    if (entry.handle.load(kRelaxed) == 0) break;
  }
  return nullptr;
}

Entry* look_up(uint64_t handle) {
  return probe(handle, [&](const Entry& entry) { return entry.handle.load(kRelaxed) == handle; });
}

// The caller holds the lock.
Entry* add(uint64_t handle) {
  if (Entry* known = look_up(handle)) return known;
  Entry* unused = probe(handle, [](const Entry& entry) {
    return entry.number.load(kRelaxed) == 0 && !is_captured(entry);
  });
  if (unused != nullptr) unused->handle.store(handle, kRelaxed);
  return unused;
}

}  // namespace

Entry& detail::find_or_add(uint64_t handle) noexcept {
  if (handle == kPerThread) {
    if (own_stream.number.load(kRelaxed) == 0) own_stream.number.store(next_number(), kRelaxed);
    return own_stream;
  }
  Entry* entry = look_up(handle);
  if (entry != nullptr && entry->number.load(kRelaxed) != 0) return *entry;
  const Lock lock(mutex);
  entry = lock ? add(handle) : nullptr;
  if (entry == nullptr) return unknown;
  if (entry->number.load(kRelaxed) == 0) entry->number.store(next_number(), kRelaxed);
  return *entry;
}

uint32_t created(uint64_t handle) noexcept {
  if (Entry* stale = look_up(handle)) destroyed(*stale);  // as after hipDeviceReset
  return find(handle).number.load(kRelaxed);
}

void destroyed(Entry& stream) noexcept {
  if (&stream == &unknown || &stream == &own_stream) return;
  const uint32_t capture = stream.capture.load(kRelaxed);
  if (origins[capture % std::size(origins)].load(kRelaxed) == &stream) end_capture(stream);
  stream.capture.store(0, kRelaxed);
  stream.number.store(0, kRelaxed);
}

uint64_t count() noexcept { return numbered.load(kRelaxed); }

void refused(Entry& stream, uint64_t before) noexcept {
  uint64_t number = stream.number.load(kRelaxed);
  if (number == before + 1 && numbered.compare_exchange_strong(number, before, kRelaxed)) {
    stream.number.store(0, kRelaxed);
  }
}

bool is_captured(const Entry& stream) noexcept { return is_open(stream.capture.load(kRelaxed)); }

void begin_capture(Entry& stream) noexcept {
  if (&stream == &unknown) return;
  const uint32_t capture = captures_begun.fetch_add(1, kRelaxed) + 1;
  if (captures[capture % std::size(captures)].exchange(capture, kRelaxed) == 0) {
    detail::open_captures.fetch_add(1, kRelaxed);
  }
  origins[capture % std::size(origins)].store(&stream, kRelaxed);
  stream.capture.store(capture, kRelaxed);
}

void end_capture(const Entry& stream) noexcept {
  if (!is_captured(stream)) return;
  captures[stream.capture.load(kRelaxed) % std::size(captures)].store(0, kRelaxed);
  detail::open_captures.fetch_sub(1, kRelaxed);
}

void note_record(const Entry& stream, uint64_t event) noexcept {
  const Lock lock(mutex);
  if (!lock || event == 0) return;
  Entry* entry = is_captured(stream) ? add(event) : look_up(event);
  if (entry != nullptr) entry->capture.store(stream.capture.load(kRelaxed), kRelaxed);
}

void note_wait(Entry& stream, uint64_t event) noexcept {
  const Entry* entry = event != 0 ? look_up(event) : nullptr;
  if (entry == nullptr || !is_captured(*entry) || &stream == &unknown) return;
  stream.capture.store(entry->capture.load(kRelaxed), kRelaxed);
}

// The streams keep their numbers. HIP cannot be used in the child of a process that has started it.
void forget() noexcept { mutex = {}; }

}  // namespace rocproxy::calls::streams
