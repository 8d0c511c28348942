// Describes return addresses by their object file, so that they keep their meaning after dlclose.
#pragma once

#include <cstdint>

namespace rocproxy::stacks {

inline constexpr uint32_t kOwnCode = UINT32_MAX;

// The number of the ReturnAddress event for `pc`, which is on the calling thread's stack. It is
// kOwnCode inside the shim, and 0 outside every object.
uint32_t describe_return_address(uintptr_t pc) noexcept;

// The number of the HostObject event for the object that holds `address`, or 0.
uint32_t describe_object(uintptr_t address) noexcept;

// How many objects were loaded and unloaded so far. What is known of an address holds until the
// next unload.
struct LoaderCounts {
  uint64_t loads = 0;
  uint64_t unloads = 0;
};
LoaderCounts loader_counts() noexcept;

// In a forked child.
void forget_objects() noexcept;

}  // namespace rocproxy::stacks
