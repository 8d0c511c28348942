// Holds back the stores of work-groups that run beside others, until it is their turn to commit.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "compute/numbers/lanes.h"

namespace rocproxy::sim::compute {

// Its addresses are the host's.
class StoreBuffer {
 public:
  void write(std::byte* to, const std::byte* data, size_t size);

  // Whether some held store may lie in this range.
  [[nodiscard]] bool may_overlap(const std::byte* begin, const std::byte* end) const {
    const auto from = reinterpret_cast<uintptr_t>(begin);
    const auto to = reinterpret_cast<uintptr_t>(end);
    return from < highest_ && lowest_ < to;
  }
  // Puts the held stores over `data`, which was read at `from`.
  void overlay(const std::byte* from, std::byte* data, size_t size);

  [[nodiscard]] size_t bytes_held() const { return lines_.size() * sizeof(Line); }

  void commit() const;
  void clear();

 private:
  static constexpr size_t kLineBytes = 64;

  struct Line {
    uintptr_t address;
    u64 written;  // one bit for each byte
    std::array<std::byte, kLineBytes> data;
  };

  [[nodiscard]] size_t bucket_of(uintptr_t address) const;
  void index_lines();

  // Most kernels never read what they wrote, so lines are only appended until one does.
  std::vector<Line> lines_;
  size_t indexed_ = 0;  // this many at the start are in the buckets, and differ in their addresses
  std::vector<u32> buckets_ = std::vector<u32>(256);  // a line's index plus 1, or 0 if free
  uintptr_t lowest_ = UINTPTR_MAX;
  uintptr_t highest_ = 0;
};

}  // namespace rocproxy::sim::compute
