// The asynchronous handlers that wait for their first call.
//
// HIP learns from such a handler that a command has ended, and runs host callbacks in it. So work
// is not finished, as far as HIP can tell, until the runtime's handler thread has got round to it.
#pragma once

#include <mutex>
#include <set>

#include "abi/tool.h"

namespace rocproxy::sim {

class Handlers {
 public:
  // Hands a handler to the runtime through `add`, and keeps track of it.
  tool::Status watch(tool::AddHandler* add, tool::Handle signal, aql::Condition condition,
                     int64_t value, tool::Handler* handler, void* argument);

  // Whether one runs, or is about to because its condition is met.
  [[nodiscard]] bool any_due();

  // Whether this is the thread that runs them, which must not wait for itself.
  [[nodiscard]] static bool on_their_thread();

 private:
  struct Watched;
  static bool call(int64_t value, void* watched);

  std::mutex mutex_;
  std::set<Watched*> uncalled_;
  unsigned running_ = 0;
};

}  // namespace rocproxy::sim
