// The eager mode: work has finished when the call that submitted it returns.
//
// A doorbell is a plain store, which no driver sees. So in this mode the simulator is also an HSA
// tool, the first to load and thus the nearest to the runtime. It wraps the calls that can set a
// GPU going, and lets the engine catch up before they return.
#pragma once

namespace rocproxy::sim::eager {

// Whether the runtime has loaded the tool.
bool is_attached();

}  // namespace rocproxy::sim::eager
