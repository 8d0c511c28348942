// --stacks: who is sending a packet or a copy. The answer travels in place of the thread's id, as
// the number of a Sender event, so that no record is larger for it.
#pragma once

#include "markers/producer.h"

namespace rocproxy::stacks {

// Like `this_producer`, with the stack. `hsa_call` is a literal: the function that we stand in for.
Producer producer(const char* hsa_call) noexcept;

// The same at the start of a HIP call. The packets that the call sends then walk only the frames
// below it, and take the rest from here.
Producer call_producer(const char* hip_call) noexcept;

// The thread is back in a call whose stack another call has replaced.
void forget_call() noexcept;

// The thread's own id, whether or not the producer has a stack.
uint32_t thread_of(Producer producer) noexcept;

// In a forked child.
void forget() noexcept;

}  // namespace rocproxy::stacks
