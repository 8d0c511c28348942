// Messages to the user.
#pragma once

namespace rocproxy::sim {

// Writes one line to stderr, unless this process has already written the same line.
[[gnu::format(printf, 1, 2)]] void notice(const char* format, ...);

}  // namespace rocproxy::sim
