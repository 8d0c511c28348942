// The ranges that are open: a stack for each thread, and the start/stop ranges of the process.
#pragma once

#include <cstdint>

namespace rocproxy::markers {

void mark(const char* name) noexcept;

// Both return the level, from 0. With nothing to pop it is -1.
int push(const char* name) noexcept;
int pop() noexcept;

// `handle` is what the program was given for the range. Stopping an unknown one does nothing.
void start(const char* name, uint64_t handle) noexcept;
void stop(uint64_t handle) noexcept;

// In a forked child, before `this_thread` is cleared. What is open belongs to the parent.
void forget();

}  // namespace rocproxy::markers
