// Records HIP's calls, and tells each packet which call sent it.
//
// HIP's own symbols are pointed at the shim (see redirect/redirect.h), so every caller arrives
// here, however it found the function. HIP's tracer callback and its dispatch table are left to
// other profilers.
#pragma once

namespace rocproxy::calls {

// In a forked child.
void forget() noexcept;

}  // namespace rocproxy::calls
