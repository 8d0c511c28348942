// The four scalar registers that describe a buffer.
#pragma once

#include "compute/wave/wave.h"

namespace rocproxy::sim::compute {

struct BufferDescriptor {
  BufferDescriptor(const Wave& wave, size_t first)
      : base(wave.pair(first) & ((u64{1} << 48) - 1)),
        stride(field(wave.scalars[first + 1], 16, 14)),
        is_swizzled(flag(wave.scalars[first + 1], 31)),
        records(wave.scalars[first + 2]),
        settings(wave.scalars[first + 3]) {}

  // Where a formatted load's component comes from: 0 and 1 are constants, and 4 to 7 are x to w.
  [[nodiscard]] u32 selection(size_t component) const { return field(settings, 3 * component, 3); }
  [[nodiscard]] u32 number_format() const { return field(settings, 12, 3); }
  [[nodiscard]] u32 data_format() const { return field(settings, 15, 4); }
  [[nodiscard]] u32 index_stride() const { return 8U << field(settings, 21, 2); }
  [[nodiscard]] bool adds_lane() const { return flag(settings, 23); }
  [[nodiscard]] bool is_scratch() const { return is_swizzled && base - kScratchBase <= UINT32_MAX; }

  u64 base;
  u32 stride;
  bool is_swizzled;
  u32 records;
  u32 settings;
};

}  // namespace rocproxy::sim::compute
