// A lane waits for one command at a time, so whatever names the lane also names the command: the
// address of its status byte in 3.x, its ring and thread number in 2.x.

#include "shmem/completions.h"

#include <cstring>

#include "atomic.h"
#include "guest.h"
#include "shmem/calls.h"
#include "shmem/tap.h"

namespace rocproxy::shmem::completions {
namespace {

constexpr size_t kTypeAt = 64;
constexpr size_t kThreadAt = 92;
constexpr size_t kStatusAt = 128;
constexpr uint32_t kPutNbi = 3;
constexpr uint32_t kGetNbi = 4;

constexpr unsigned kLaneBits = 19;
constexpr size_t kLanes = size_t{1} << kLaneBits;
constexpr size_t kMostProbes = 64;

// Plain fields: rocSHMEM's own lock on its FIFO orders a pickup before its notify, and the status
// byte orders that before the lane's next pickup.
struct Lane {
  uint64_t key;      // 0 while unused; never changes afterwards
  uint64_t awaited;  // the command's index plus one, or 0
};

Lane* lanes = nullptr;
bool is_by_status = false;

template <typename T>
T field(const spool::ShmemElementRecord& record, size_t offset) {
  T value;
  std::memcpy(&value, record.element + offset, sizeof value);
  return value;
}

uint64_t thread_key(uint32_t queue, uint32_t thread) {
  return (queue + uint64_t{1}) << 32 | thread;
}

// The lane with this key, or else the unused one where it belongs, or else null.
Lane* find(uint64_t key) {
  const size_t home = key * 0x9e3779b97f4a7c15 >> (64 - kLaneBits);
  for (size_t probe = 0; probe < kMostProbes; ++probe) {
    Lane& lane = lanes[(home + probe) % kLanes];
    // Relaxed: pairs with the store in `expect`, which may be claiming this lane for another key.
    const uint64_t held = shared(lane.key).load(kRelaxed);
    if (held == key || held == 0) return &lane;
  }
  return nullptr;
}

}  // namespace

bool start(spool::ShmemPatchRole form) {
  is_by_status = form == spool::ShmemPatchRole::kNotifyStatus;
  if (lanes == nullptr) lanes = try_allocate<Lane>(kLanes).release();
  return lanes != nullptr;
}

void expect(const spool::ShmemElementRecord& record) {
  const auto type = field<uint32_t>(record, kTypeAt);
  if (lanes == nullptr || type == kPutNbi || type == kGetNbi) return;
  const uint64_t key = is_by_status ? field<uint64_t>(record, kStatusAt)
                                    : thread_key(record.queue, field<uint32_t>(record, kThreadAt));
  static bool is_noted = false;
  if (Lane* lane = find(key)) {
    lane->awaited = record.index + 1;
    shared(lane->key).store(key, kRelaxed);
  } else if (!is_noted) {
    is_noted = true;
    calls::note("Some device commands have no completion time: too many GPU threads sent them.");
  }
}

void notified(uint64_t first, uint64_t second) noexcept {
  const uint64_t key = is_by_status ? first : thread_key(first, second);
  Lane* lane = find(key);
  if (lane == nullptr || shared(lane->key).load(kRelaxed) != key || lane->awaited == 0) return;
  record_completion(lane->awaited - 1);
  lane->awaited = 0;
}

}  // namespace rocproxy::shmem::completions
