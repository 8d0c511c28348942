// The shim's features, and what each of them does at each point in the life of a process.
// attach.cpp, the service thread and the fork handler all walk this one list, first to last.
#pragma once

#include <cstdint>
#include <span>

#include "base/settings.h"

namespace rocproxy {

// How soon a feature wants its next poll.
enum class NextPoll : uint8_t { kAtOnce, kSoon, kAnyTime };

// A feature fills in only the steps that it needs.
struct Feature {
  static void do_nothing() {}
  static NextPoll poll_nothing() { return NextPoll::kAnyTime; }

  // The setting that turns it on, or null if it is always on.
  bool Settings::*setting = nullptr;
  // Each time that the runtime starts, once its API tables are adopted.
  void (*hook)() = do_nothing;
  // On the service thread, at least every few milliseconds.
  NextPoll (*poll)() = poll_nothing;
  // When the program exits. Its other threads and exit handlers may go on using the runtime.
  void (*at_exit)() = do_nothing;
  // When the runtime shuts down, after the service thread has stopped.
  void (*on_unload)() = do_nothing;
  // In a forked child, also if the runtime was never started. The child has no runtime memory, no
  // spool mapping and only one thread. Locks may be held by threads that are gone, so overwrite
  // the state without taking them.
  void (*after_fork)() = do_nothing;

  [[nodiscard]] bool is_on() const { return setting == nullptr || settings().*setting; }
};

std::span<const Feature> all_features();

// Calls `visit(feature)` for each feature that is on, in the order of the list.
void for_each_feature(auto visit) {
  for (const Feature& feature : all_features()) {
    if (feature.is_on()) visit(feature);
  }
}

}  // namespace rocproxy
