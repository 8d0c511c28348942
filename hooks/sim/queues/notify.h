// How a GPU sets a signal.
#pragma once

#include <atomic>

#include "abi/aql.h"
#include "gpu/events.h"

namespace rocproxy::sim {

// Changes a signal's value, then wakes whoever sleeps on it.
template <class Change>
void notify(Events& events, aql::Signal& signal, Change change) {
  // Read first: once the value has changed, the owner may destroy the signal.
  const bool has_event = signal.event_mailbox_ptr != 0;
  const uint32_t event = signal.event_id;
  change(std::atomic_ref(signal.value));
  if (has_event) events.raise(event);
}

}  // namespace rocproxy::sim
