// Tells the spool about this process and its runtime.
#pragma once

#include "hsa/abi.h"

namespace rocproxy::process {

// Makes the spool and writes what every reader needs first, unless that is done already.
void start_recording();

// The same for a process that may never start the runtime, whose exit is then noted all the same.
void start_recording_without_runtime();

// In a forked child, which may start a recording of its own.
void forget_recording();

// Which library `root` belongs to, and the versions of its tables.
void describe_runtime(const hsa::RootTable& root);

// Needs the adopted API tables.
void describe_agents();

// The position of an agent among the GPUs; -1 for any other.
int32_t gpu_number(hsa::Agent agent);

// For a process that ends without the runtime ever having called us: if the runtime is loaded,
// tells the launcher, which can then explain an empty trace.
void report_never_attached();

}  // namespace rocproxy::process
