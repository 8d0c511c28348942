// The shim's one thread. It forwards packets whose doorbell we cannot see, keeps the facades' read
// indices fresh, and copies indices and clocks to the spool.
#pragma once

namespace rocproxy::service {

void start();
void stop();

// In a forked child, where the thread does not exist.
void forget();

}  // namespace rocproxy::service
