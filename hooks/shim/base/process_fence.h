// A full fence on every thread of the process, paid for by the caller alone. It lets a hot path do
// without a fence of its own, when the only code that needs one there runs rarely.
#pragma once

namespace rocproxy::process_fence {

// False on old kernels.
bool is_available() noexcept;

// When it returns, every other thread has passed a point with all of its earlier stores visible,
// and all of ours visible to it. It must be available.
//
// Under a seccomp filter the kernel cannot be asked for that, so the caller waits until the other
// threads' stores have left their store buffers. No CPU manual bounds that time, so the user of the
// fence needs a second line of defence. The forwarder has the service thread.
void run() noexcept;

}  // namespace rocproxy::process_fence
