// --timing, as the rest of the shim switches it on and off.
#pragma once

namespace rocproxy::timing {

// Turns the runtime's profiling of copies on, and keeps the program from turning it off.
void hook();

}  // namespace rocproxy::timing
