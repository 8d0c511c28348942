// Times the packets and copies that carry one of the program's own signals.
//
// Such a signal is never replaced: the program may read its stamps too. They last only until its
// next use, so they are collected at the first of: a poll, a store to it, its next use, its end.
//
// A signal with two unfinished users has stamps that could be either's. It is *tainted*, and gives
// no times until the program stores to it while it is at or below zero.
#pragma once

#include <cstdint>

#include "hsa/abi.h"

namespace rocproxy::timing::program_signals {

// Hooks the making and destroying of signals. Those from elsewhere are never timed.
void hook();

// Before the packet can reach the GPU.
void time_packet(hsa::Signal signal, uint32_t queue, uint64_t index, hsa::Agent gpu) noexcept;

// Before a copy is submitted, and after that succeeded.
void prepare_copy(hsa::Signal signal) noexcept;
void time_copy(hsa::Signal signal, uint64_t copy, int64_t submitted_ns) noexcept;

// Before the signal goes to something that we do not time.
void taint(hsa::Signal signal) noexcept;

// Starts to follow a signal that a profiler created without going through our hooks.
void follow(hsa::Signal signal) noexcept;

void before_store(hsa::Signal signal) noexcept;
void before_destroy(hsa::Signal signal) noexcept;

// Records the times of all that have finished.
void poll();

// When the runtime shuts down, and in a forked child: the signals are gone.
void forget_all();

}  // namespace rocproxy::timing::program_signals
