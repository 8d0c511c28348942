// The ranges that are open: a stack for each thread, and the start/stop ranges of the process.
#pragma once

#include <cstdint>

namespace rocproxy::markers {

void mark(const char* name) noexcept;

// Both return the level, from 0. With nothing to pop it is -1.
int push(const char* name) noexcept;
int pop() noexcept;

// What the program was given for a start/stop range. Two libraries can give the same value.
struct Handle {
  uint32_t issuer;
  uint64_t value;
};

// Stopping an unknown handle does nothing.
void start(const char* name, Handle handle) noexcept;
void stop(Handle handle) noexcept;
bool is_started(Handle handle) noexcept;

// In a forked child, before `this_thread` is cleared. What is open belongs to the parent.
void forget();

}  // namespace rocproxy::markers
