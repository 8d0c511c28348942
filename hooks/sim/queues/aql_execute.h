// What each kind of AQL packet does. When it is done, and in what order, is up to AqlQueue.
#pragma once

#include <cstdint>
#include <optional>

#include "abi/aql.h"
#include "base/clock.h"
#include "queues/queue.h"

namespace rocproxy::sim {

// Thrown for a packet that stops its queue.
struct BadPacket {
  aql::QueueError error;
};

struct Outcome {
  bool finished;       // if not, the packet waits for something and must be executed again
  Ticks duration = 0;  // how long the GPU is busy with it
  bool is_kernel = false;
  bool is_rocr_blit = false;
  std::optional<aql::Dispatch> to_emulate{};  // the packet is finished only when this has run
};

// Whether this is a dispatch that execute() will refuse, and which so needs no scratch memory.
bool is_bad_dispatch(const aql::Packet& packet);

// Throws BadPacket and PageFault.
Outcome execute(Hardware& hardware, const aql::Packet& packet);

}  // namespace rocproxy::sim
