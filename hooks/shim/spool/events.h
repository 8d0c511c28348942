// The rare records: queues, kernels, clocks and facts about the process. Any thread may write one.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "base/clock.h"
#include "rocproxy/spool.h"

namespace rocproxy::spool {

// Commits one event, or counts it as lost.
void write_event(EventKind kind, std::span<const std::byte> payload, std::string_view text,
                 uint64_t ticks);

template <typename Payload>
void write_event(EventKind kind, const Payload& payload, std::string_view text = {}) {
  write_event(kind, std::as_bytes(std::span(&payload, 1)), text, clock::ticks());
}

inline void write_fact(FactKey key, std::string_view value) {
  write_event(EventKind::kFact, Fact{key, 0}, value);
}

void write_anchor(const clock::Reading& reading = clock::read_all());

// In a forked child.
void forget_events();

}  // namespace rocproxy::spool
