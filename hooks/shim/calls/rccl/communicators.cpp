#include "calls/rccl/communicators.h"

#include <algorithm>
#include <cstring>

#include "base/guest.h"
#include "base/hash.h"
#include "base/readable.h"

namespace rocproxy::calls::rccl::communicators {
namespace {

constexpr unsigned kBucketBits = 8;

// An entry of a list that only grows.
struct Note {
  uint64_t key;
  uint64_t value;
  Note* next;
};

constinit Mutex table_mutex;  // for the notes, and for adding to a bucket
std::atomic<Communicator*> buckets[size_t{1} << kBucketBits];  // the newest first
Note* uses_of_ids = nullptr;      // by the hash of a unique id and a rank
Note* expected_splits = nullptr;  // by address: the id, or 0 once the handle has arrived

// The caller holds the lock. Null if there is no memory.
Note* note_for(Note*& list, uint64_t key) {
  for (Note* note = list; note != nullptr; note = note->next) {
    if (note->key == key) return note;
  }
  Note* note = try_allocate<Note>(1).release();
  return note != nullptr ? list = std::construct_at(note, Note{key, 0, list}) : nullptr;
}

Communicator* look_up(uint64_t handle) {
  // Acquire: pairs with the store in `insert`.
  Communicator* entry = buckets[hash(handle, kBucketBits)].load(kAcquire);
  while (entry != nullptr && entry->handle != handle) entry = entry->next;
  return entry != nullptr && !entry->is_destroyed.load(kRelaxed) ? entry : nullptr;
}

// The caller holds the lock.
Communicator* insert(uint64_t handle, uint64_t id, int32_t rank, int32_t size) {
  Communicator* entry = try_allocate<Communicator>(1).release();
  if (entry == nullptr) return nullptr;
  std::atomic<Communicator*>& bucket = buckets[hash(handle, kBucketBits)];
  new (entry) Communicator{handle, id, rank, size, 0, 0, nullptr, {false}, bucket.load(kRelaxed)};
  bucket.store(entry, kRelease);
  return entry;
}

}  // namespace

uint64_t combine(uint64_t id, uint64_t word) noexcept {
  const uint64_t mixed = mix(mix(id + 1) ^ word);
  return std::max<uint64_t>(mixed ^ mixed >> 32, 1);
}

uint64_t id_for(const void* unique_id, int32_t rank) noexcept {
  uint64_t words[16];
  std::memcpy(words, unique_id, sizeof words);
  uint64_t id = 0;
  for (const uint64_t word : words) id = combine(id, word);
  const Lock lock(table_mutex);
  Note* uses = lock ? note_for(uses_of_ids, combine(id, rank)) : nullptr;
  return uses != nullptr ? combine(id, uses->value++) : 0;
}

Communicator* add(uint64_t handle, uint64_t id, int32_t rank, int32_t size) noexcept {
  const Lock lock(table_mutex);
  return lock ? insert(handle, id, rank, size) : nullptr;
}

Communicator* find(uint64_t handle) noexcept {
  if (Communicator* known = look_up(handle)) return known;
  collect();
  Communicator* arrived = look_up(handle);
  return arrived != nullptr ? arrived : add(handle, 0, -1, 0);
}

void expect(uint64_t address, uint64_t id) noexcept {
  const Lock lock(table_mutex);
  if (Note* split = lock ? note_for(expected_splits, address) : nullptr) split->value = id;
}

void collect() noexcept {
  const Lock lock(table_mutex);
  for (Note* split = lock ? expected_splits : nullptr; split != nullptr; split = split->next) {
    if (split->value == 0 || !is_readable(split->key)) continue;
    // Acquire: pairs with RCCL's own store.
    const uint64_t handle = shared(*reinterpret_cast<uint64_t*>(split->key)).load(kAcquire);
    if (handle == 0) continue;
    if (look_up(handle) == nullptr) insert(handle, split->value, -1, 0);
    split->value = 0;
  }
}

uint64_t* transfers_with(Communicator& communicator, int32_t peer, bool is_send) noexcept {
  if (peer < 0 || peer >= communicator.size) return nullptr;
  if (communicator.transfers == nullptr) {
    const PreserveErrno preserve_errno;
    communicator.transfers = try_allocate<uint64_t>(size_t{2} * communicator.size).release();
    if (communicator.transfers == nullptr) return nullptr;
  }
  return communicator.transfers + size_t{2} * peer + (is_send ? 0 : 1);
}

void forget() noexcept { table_mutex = {}; }

}  // namespace rocproxy::calls::rccl::communicators
