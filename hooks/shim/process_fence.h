// A full fence on every thread of the process, paid for by the caller alone. It lets a hot path do
// without a fence of its own, when the only code that needs one there runs rarely.
#pragma once

namespace rocproxy::process_fence {

// False on old kernels and in some sandboxes.
bool is_available() noexcept;

// When it returns, every other thread has passed a point with all of its earlier stores visible,
// and all of ours visible to it. It must be available.
void run() noexcept;

}  // namespace rocproxy::process_fence
