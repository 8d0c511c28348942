// A lane waits for one command at a time, so a key that identifies the lane also identifies the
// command. The key is the address of its status byte in 3.x, its ring and thread number in 2.x.

#include "shmem/transport/completions.h"

#include "base/atomic.h"
#include "base/guest.h"
#include "base/hash.h"
#include "rocproxy/shmem_plan.h"
#include "shmem/calls.h"
#include "shmem/transport/element.h"
#include "shmem/transport/submits.h"

namespace rocproxy::shmem::completions {
namespace {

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

uint64_t thread_key(uint32_t queue, uint32_t thread) {
  return (queue + uint64_t{1}) << 32 | thread;
}

// The lane with this key, or else the unused one where it belongs, or else null.
Lane* find(uint64_t key) {
  const size_t home = hash(key, kLaneBits);
  for (size_t probe = 0; probe < kMostProbes; ++probe) {
    Lane& lane = lanes[(home + probe) % kLanes];
    // Relaxed: pairs with the store in `expect`, which may be claiming this lane for another key.
    const uint64_t held = shared(lane.key).load(kRelaxed);
    if (held == key || held == 0) return &lane;
  }
  return nullptr;
}

}  // namespace

bool start(ShmemPatchRole form) {
  is_by_status = form == ShmemPatchRole::kNotifyStatus;
  if (lanes == nullptr) lanes = try_allocate<Lane>(kLanes).release();
  return lanes != nullptr;
}

void expect(const spool::ShmemElementRecord& record) {
  const Command command = command_of(record.element);
  if (lanes == nullptr || command == Command::kPutNbi || command == Command::kGetNbi) return;
  const uint64_t key = is_by_status ? v3_status_of(record.element)
                                    : thread_key(record.queue, v2_thread_of(record.element));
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
  submits::record_completion(lane->awaited - 1);
  lane->awaited = 0;
}

}  // namespace rocproxy::shmem::completions
