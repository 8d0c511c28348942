// Turns the GPUs' time stamps into the trace's nanoseconds, and records them.
#pragma once

#include <cstdint>

#include "base/atomic.h"
#include "hsa/abi.h"

namespace rocproxy::timing {

// What the GPU writes to a packet's completion signal, in its own ticks.
struct Stamps {
  uint64_t start;
  uint64_t end;
};

// Relaxed: each is checked for itself, since the GPU may write them in either order.
inline Stamps read_stamps(hsa::AmdSignal& signal) noexcept {
  return {shared(signal.start).load(kRelaxed), shared(signal.end).load(kRelaxed)};
}

// Whether a packet has finished with a signal that held `before` when it was submitted.
inline bool are_fresh(Stamps now, Stamps before) noexcept {
  return now.start != before.start && now.end != before.end && now.start != 0 &&
         now.start <= now.end;
}

// Relates the runtime's system clock to the trace's. Call it once the API tables are adopted.
void calibrate();

int64_t system_to_nanoseconds(uint64_t system_ticks) noexcept;

// A time that finds no room in the spool is unknown, and is counted as such by the collector.
void record_packet_time(uint32_t queue, uint64_t index, hsa::Agent gpu, Stamps stamps) noexcept;

}  // namespace rocproxy::timing
