// Lets the shim work beside other HSA tools, such as rocprofiler-sdk. Nothing here is on the submit
// path of a process that has none.
#pragma once

#include "hsa/abi.h"
#include "tools/intercept_queue.h"

namespace rocproxy::tools {

// Hooks the making of intercept queues, so that our handler is the first on each. The earlier this
// is called, the more tools it gets beneath. Only the first call since the runtime started counts.
void hook_beneath(const hsa::RootTable& root);
// Notes what the table holds, to see later if a tool replaces it. Call it after the shim's hooks.
void note_hooks(const hsa::RootTable& root);
// When the runtime shuts down.
void forget_hooks();

// Whether a tool that came after the shim now answers the program's calls for the write index.
bool has_taken_write_index();
// Rings a doorbell as the program would, through all tools.
void ring_from_above(hsa::Signal doorbell, uint64_t index);

// On the thread that is about to create real queues.
void before_create();

struct Interception {
  bool is_intercepted = false;
  InterceptQueue* queue = nullptr;  // null if its packets cannot be followed
};

// If `real` is an intercept queue, makes its read index the GPU's, and with --timing times its
// packets. On the thread that created it, and for one queue at a time.
Interception follow(hsa::Agent gpu, hsa::Queue& real, uint32_t id);
// Once the queue is destroyed.
void stop_following(InterceptQueue& queue);

// In a forked child.
void forget_queues();

}  // namespace rocproxy::tools
