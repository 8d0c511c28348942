// Finds the queue that the GPU reads, behind one of the runtime's intercept queues.
#pragma once

#include "hsa/abi.h"

namespace rocproxy::tools {

// Null if it cannot be found. It lives as long as `intercept`, and must only be read.
hsa::AmdQueue* hardware_queue_behind(const hsa::Queue& intercept);

}  // namespace rocproxy::tools
