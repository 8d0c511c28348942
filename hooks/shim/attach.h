// What the rest of the shim needs from attach.cpp.
#pragma once

namespace rocproxy {

// From now on a forked child starts afresh. Call it before taking a lock or keeping any state.
void watch_forks();

}  // namespace rocproxy
