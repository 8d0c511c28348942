#include "compute/wave/store_buffer.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace rocproxy::sim::compute {
namespace {

constexpr size_t kMostUnindexed = 16384;

constexpr u64 byte_mask(size_t offset, size_t size) { return ~u64{0} >> (64 - size) << offset; }

}  // namespace

// The bucket that has this line, or the free one where it belongs.
size_t StoreBuffer::bucket_of(uintptr_t address) const {
  const size_t last = buckets_.size() - 1;
  size_t bucket = address / kLineBytes * 0x9e3779b97f4a7c15 >> std::countl_zero(last);
  while (buckets_[bucket] != 0 && lines_[buckets_[bucket] - 1].address != address) {
    bucket = (bucket + 1) & last;
  }
  return bucket;
}

void StoreBuffer::index_lines() {
  if (lines_.size() * 2 > buckets_.size()) {
    buckets_.assign(std::bit_ceil(lines_.size() * 4), 0);
    indexed_ = 0;
  }
  for (const Line& line : std::span(lines_).subspan(indexed_)) {
    u32& bucket = buckets_[bucket_of(line.address)];
    if (bucket == 0) {
      lines_[indexed_] = line;
      bucket = ++indexed_;
      continue;
    }
    Line& earlier = lines_[bucket - 1];
    for_each_lane(line.written, [&](size_t byte) { earlier.data[byte] = line.data[byte]; });
    earlier.written |= line.written;
  }
  lines_.resize(indexed_);
}

void StoreBuffer::write(std::byte* to, const std::byte* data, size_t size) {
  auto address = reinterpret_cast<uintptr_t>(to);
  lowest_ = std::min(lowest_, address);
  highest_ = std::max(highest_, address + size);
  while (size != 0) {
    const size_t offset = address % kLineBytes;
    const size_t piece = std::min(size, kLineBytes - offset);
    if (lines_.empty() || lines_.back().address != address - offset) {
      if (lines_.size() - indexed_ == kMostUnindexed) index_lines();
      lines_.push_back({address - offset, 0, {}});
    }
    Line& line = lines_.back();
    std::memcpy(line.data.data() + offset, data, piece);
    line.written |= byte_mask(offset, piece);
    address += piece;
    data += piece;
    size -= piece;
  }
}

void StoreBuffer::overlay(const std::byte* from, std::byte* data, size_t size) {
  index_lines();
  auto address = reinterpret_cast<uintptr_t>(from);
  while (size != 0) {
    const size_t offset = address % kLineBytes;
    const size_t piece = std::min(size, kLineBytes - offset);
    if (const u32 found = buckets_[bucket_of(address - offset)]; found != 0) {
      const Line& line = lines_[found - 1];
      for_each_lane(line.written & byte_mask(offset, piece),
                    [&](size_t byte) { data[byte - offset] = line.data[byte]; });
    }
    address += piece;
    data += piece;
    size -= piece;
  }
}

// Aligned words are stored whole, since the host may be polling one.
void StoreBuffer::commit() const {
  for (const Line& line : lines_) {
    auto* to = reinterpret_cast<std::byte*>(line.address);
    if (line.written == ~u64{0}) {
      std::memcpy(to, line.data.data(), kLineBytes);
      continue;
    }
    for (u64 left = line.written; left != 0;) {
      const size_t at = std::countr_zero(left);
      const auto fits = [&](size_t size) {
        return at % size == 0 && (~left & byte_mask(at, size)) == 0;
      };
      const size_t size = fits(8) ? 8 : (fits(4) ? 4 : (fits(2) ? 2 : 1));
      std::memcpy(to + at, line.data.data() + at, size);
      left &= ~byte_mask(at, size);
    }
  }
}

void StoreBuffer::clear() {
  // Last in, first out, so that each search still passes the lines that it passed on the way in.
  while (indexed_ != 0) buckets_[bucket_of(lines_[--indexed_].address)] = 0;
  lines_.clear();
  lowest_ = UINTPTR_MAX;
  highest_ = 0;
}

}  // namespace rocproxy::sim::compute
