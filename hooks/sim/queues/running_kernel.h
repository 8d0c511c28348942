// A dispatch whose instructions the emulator is running.
#pragma once

#include <memory>
#include <string>

#include "abi/aql.h"
#include "compute/emulator.h"
#include "queues/queue.h"

namespace rocproxy::sim {

// Callers hold the engine's lock.
class RunningKernel {
 public:
  // `launch` must have the packet's and the queue's addresses. The rest is taken from `dispatch`.
  RunningKernel(Hardware& hardware, const aql::Dispatch& dispatch, compute::Launch launch);

  // Runs one slice. A fault is named on stderr, and thrown as PageFault or BadPacket.
  void advance();

  [[nodiscard]] compute::State state() const { return state_; }

 private:
  [[noreturn]] void raise(const compute::Fault& fault) const;

  std::string symbol_;
  KernelLog::Entry logged_;
  std::unique_ptr<compute::Execution> execution_;
  compute::State state_ = compute::State::kWorking;
};

}  // namespace rocproxy::sim
