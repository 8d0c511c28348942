// Records the kernels of each executable as it is frozen, which is before any can be dispatched.
#pragma once

#include <cstdint>

#include "base/atomic.h"

namespace rocproxy::kernels {

namespace detail {
extern std::atomic<uint32_t> epoch;
}

// Rises with each executable. Addresses recur after an unload, so a packet names its kernel by
// address and epoch. Relaxed: the program orders the freeze before the packet's header.
inline uint32_t code_epoch() noexcept { return detail::epoch.load(kRelaxed); }

void hook();

}  // namespace rocproxy::kernels
