// Numbers things by their content, so that each is written to the spool once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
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

  // The key's number, from 1; 0 if the catalog is full. A new number is given to `announce` before
  // any other thread can learn it.
  uint32_t number(Key key, auto announce) noexcept {
    const Node*& bucket = buckets_[hash(key)];
    if (const uint32_t known = find(bucket, key)) return known;
    const Lock lock(mutex_);
    if (!lock) return 0;
    if (const uint32_t known = find(bucket, key)) return known;
    const size_t bytes = sizeof(Node) + key.size_bytes();
    if (bytes_ + bytes > kMaxBytes) return 0;
    auto* node = reinterpret_cast<Node*>(try_allocate<std::byte>(bytes).release());
    if (node == nullptr) return 0;
    bytes_ += bytes;
    *node = {bucket, ++count_, static_cast<uint32_t>(key.size())};
    std::ranges::copy(key, reinterpret_cast<uint32_t*>(node + 1));
    announce(node->number);
    shared(bucket).store(node, kRelease);  // pairs with the load in `find`
    return node->number;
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

  struct Node {  // followed by its key
    const Node* next;
    uint32_t number;
    uint32_t words;
  };
  static_assert(sizeof(Node) * kMaxKeys >= kMaxBytes);

  // Two words at a time, since each multiplication waits for the one before.
  static size_t hash(Key key) noexcept {
    uint64_t mixed = key.size() % 2 != 0 ? mix(key.back() + uint64_t{1}) : 0;
    for (size_t i = 0; i + 1 < key.size(); i += 2) {
      uint64_t pair = 0;
      std::memcpy(&pair, &key[i], sizeof pair);
      mixed = mix(mixed + pair + 1);
    }
    return mixed >> (64 - kBucketBits);
  }

  static uint32_t find(const Node*& bucket, Key key) noexcept {
    for (const Node* node = shared(bucket).load(kAcquire); node != nullptr; node = node->next) {
      const Key known(reinterpret_cast<const uint32_t*>(node + 1), node->words);
      if (std::ranges::equal(key, known)) return node->number;
    }
    return 0;
  }

  Mutex mutex_;
  uint32_t count_ = 0;
  size_t bytes_ = 0;
  const Node* buckets_[size_t{1} << kBucketBits] = {};
};

}  // namespace rocproxy::stacks
