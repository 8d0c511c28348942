// The size and the direction of a copy or a fill, and whether the host waits for it.
#pragma once

#include "calls/api.h"

namespace rocproxy::calls {

// The product of the arguments that make up the size.
uint64_t size_of(const Arguments& arguments) noexcept;

void describe_copy(const Arguments& arguments, spool::CallRecord& record) noexcept;
void describe_fill(const Arguments& arguments, spool::CallRecord& record) noexcept;

// Older HIPs wait in every synchronous copy and fill, even if all of its memory is on the GPU.
void note_hip_version(uint32_t major, uint32_t minor) noexcept;

inline void set(spool::CallRecord& record, spool::CallFlag flag, bool value = true) {
  const auto bit = static_cast<uint8_t>(flag);
  record.flags = value ? record.flags | bit : record.flags & ~bit;
}

inline void set_bytes(spool::CallRecord& record, uint64_t bytes) {
  record.bytes = bytes;
  set(record, spool::CallFlag::kHasBytes);
}

}  // namespace rocproxy::calls
