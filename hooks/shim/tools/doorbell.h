// What tells a hardware queue's doorbell from other signals.
#pragma once

#include "hsa/abi.h"

namespace rocproxy::tools {

struct Doorbell {  // amd_signal_t, as a doorbell fills it
  int64_t kind;
  uint64_t* hardware_address;
  uint64_t unused[4];
  hsa::Queue* queue;
};

inline constexpr int64_t kDoorbellKind = -1;
inline constexpr int64_t kLegacyDoorbellKind = -2;

constexpr bool is_doorbell_kind(int64_t kind) {
  return kind == kDoorbellKind || kind == kLegacyDoorbellKind;
}

inline Doorbell& doorbell_of(const hsa::Queue& queue) {
  return *reinterpret_cast<Doorbell*>(hsa::fields_of(queue.doorbell));
}

}  // namespace rocproxy::tools
