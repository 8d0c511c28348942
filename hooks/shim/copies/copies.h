// Records the program's asynchronous copies. They go to the runtime's own queues, so they never
// show as packets.
#pragma once

namespace rocproxy::copies {

void hook();

}  // namespace rocproxy::copies
