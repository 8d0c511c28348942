// Numbers things by their content, so that each is written to the spool once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/atomic.h"
#include "base/guest.h"
#include "base/hash.h"

namespace rocproxy::stacks {

// It only grows. Finding a known key takes no lock.
class Catalog {
 public:
  using Key = std::span<const uint32_t>;

  static constexpr size_t kMaxBytes = size_t{32} << 20;
  static constexpr size_t kMaxKeys = kMaxBytes / 16;  // each takes more than its Node

  struct Node {  // followed by its key
    const Node* next;
    uint32_t number;
    uint32_t words;

    [[nodiscard]] Key key() const { return {reinterpret_cast<const uint32_t*>(this + 1), words}; }
  };
  static_assert(sizeof(Node) * kMaxKeys >= kMaxBytes);

  // The key's number, from 1; 0 if the catalog is full. A new number is given to `announce` before
  // any other thread can learn it.
  uint32_t number(Key key, auto announce) noexcept {
    const Node* found = node(key, announce);
    return found != nullptr ? found->number : 0;
  }

  // Like `number`, with the stored key. It is never freed.
  const Node* node(Key key, auto announce) noexcept {
    const Node*& bucket = buckets_[hash(key)];
    if (const Node* known = find(bucket, key)) return known;
    const Lock lock(mutex_);
    if (!lock) return nullptr;
    if (const Node* known = find(bucket, key)) return known;
    const size_t bytes = sizeof(Node) + key.size_bytes();
    if (bytes_ + bytes > kMaxBytes) return nullptr;
    auto* added = reinterpret_cast<Node*>(try_allocate<std::byte>(bytes).release());
    if (added == nullptr) return nullptr;
    bytes_ += bytes;
    *added = {bucket, ++count_, static_cast<uint32_t>(key.size())};
    std::ranges::copy(key, reinterpret_cast<uint32_t*>(added + 1));
    announce(added->number);
    shared(bucket).store(added, kRelease);  // pairs with the load in `find`
    return added;
  }

  // In a forked child.
  void forget() noexcept {
    mutex_ = {};
    if (count_ != 0) std::ranges::fill(buckets_, nullptr);
    count_ = 0;
    bytes_ = 0;
  }

 private:
  static constexpr int kBucketBits = 15;

  // Two words at a time, since each multiplication waits for the one before.
  static size_t hash(Key key) noexcept {
    uint64_t mixed = key.size() % 2 != 0 ? mix(key.back() + uint64_t{1}) : 0;
    for (size_t i = 0; i + 1 < key.size(); i += 2) {
      mixed = mix(mixed + (uint64_t{key[i + 1]} << 32 | key[i]) + 1);
    }
    return mixed >> (64 - kBucketBits);
  }

  static const Node* find(const Node*& bucket, Key key) noexcept {
    const Node* node = shared(bucket).load(kAcquire);
    while (node != nullptr && !std::ranges::equal(key, node->key())) node = node->next;
    return node;
  }

  Mutex mutex_;
  uint32_t count_ = 0;
  size_t bytes_ = 0;
  const Node* buckets_[size_t{1} << kBucketBits] = {};
};

}  // namespace rocproxy::stacks
