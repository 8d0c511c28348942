// Asks the launcher for what this process cannot reach by itself, because it has become another
// user or sees other folders. rocproxy/runner/children/file_server.py answers, and describes the
// protocol.
//
// Nothing here allocates or takes a lock, so it is safe between vfork and exec.
#pragma once

#include <optional>
#include <string_view>

namespace rocproxy::children {

// A launch, as ROCPROXY_LAUNCH describes it: these four, separated by spaces.
struct Launch {
  std::string_view address;   // of the launcher's abstract socket, which any user can write to
  std::string_view password;  // shows the launcher that we descend from its program
  std::string_view proof;     // shows us that the launcher answered, and not a later socket
  std::string_view record;    // the path of the launch's file in the trace, without ".json"

  static Launch parse(std::string_view text);
};

// Returns the descriptor that came with the answer, or 0 if none did. Returns -1 and sets errno if
// the launcher refused, and nothing if no launcher answered.
std::optional<int> ask(const Launch& launch, std::string_view verb, std::string_view argument);

// An abstract socket has no name in another network namespace, but a connection to it still works
// there. So a process that is about to enter one connects first, and its children inherit that.
void keep_connection(const Launch& launch);

// The descriptor of that connection, or -1.
int kept_connection(const Launch& launch);

// Returns a copy of `descriptor` that survives exec, with a number that programs are unlikely to
// use or to notice; or -1. It closes the original.
int move_aside(int descriptor);

}  // namespace rocproxy::children
