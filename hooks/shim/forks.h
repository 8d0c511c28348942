// What becomes of the shim in a forked child.
#pragma once

namespace rocproxy {

// From now on a forked child starts afresh. Call it before taking a lock or keeping any state.
void watch_forks();

}  // namespace rocproxy
