// The signals that exist now. A handle in a ring may be stale, or may be no handle at all, so a
// signal is read only while it is listed here. That takes no system call, which a sandbox could
// forbid.
#pragma once

#include <cstdint>
#include <optional>

namespace rocproxy::live_signals {

void hook();

// The signal's value, or nothing if there is no such signal.
std::optional<int64_t> read(uint64_t handle);

// When the runtime shuts down.
void clear();

// In a forked child.
void forget();

}  // namespace rocproxy::live_signals
