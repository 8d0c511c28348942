// Snapshots: each queue's indices and the values of its signals, for `rocproxy status`.
// rocproxy/spool.h has their layout. Packets are read from the shadow rings, so submitting one
// costs nothing more.
#pragma once

#include <cstdint>

namespace rocproxy::snapshots {

// Starts to watch signals, waits and callbacks, and subscribes to memory faults and queue errors.
void hook();

// For the service thread: takes a snapshot if one is due.
void poll();

// Takes a snapshot now.
void take();

// Adds a copy's signal to those that snapshots read.
void note_copy_signal(uint64_t handle) noexcept;

// When the runtime shuts down, which frees its signals.
void detach();

// In a forked child.
void forget();

}  // namespace rocproxy::snapshots
