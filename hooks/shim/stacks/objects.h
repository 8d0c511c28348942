// Describes return addresses by their object file, so that they keep their meaning after dlclose.
#pragma once

#include <cstdint>

namespace rocproxy::stacks {

inline constexpr uint32_t kOwnCode = UINT32_MAX;

// The number of the ReturnAddress event for `pc`, which is on the calling thread's stack. It is
// kOwnCode inside the shim, and 0 outside every object.
uint32_t describe_return_address(uintptr_t pc) noexcept;

// How many objects were unloaded so far. What is known of an address holds until this changes.
uint64_t unloads() noexcept;

// In a forked child.
void forget_objects() noexcept;

}  // namespace rocproxy::stacks
