#include "queues/running_kernel.h"

#include <cxxabi.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "base/notice.h"
#include "queues/aql_execute.h"

namespace rocproxy::sim {
namespace {

using FaultKind = compute::Fault::Kind;

std::string readable_name(const std::string& symbol) {
  std::string name = symbol.substr(0, symbol.rfind(".kd"));
  const std::unique_ptr<char, void (*)(void*)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                             : nullptr,
      std::free);
  return plain ? plain.get() : (name.empty() ? "a kernel without a name" : name);
}

std::string what_happened(const compute::Fault& fault) {
  std::array<char, 24> digits{};
  std::snprintf(digits.data(), digits.size(), "0x%" PRIx64, fault.address);
  const std::string address = digits.data();
  switch (fault.kind) {
    case FaultKind::kRead:
      return "read " + address + ", which is not mapped";
    case FaultKind::kWrite:
      return "wrote to " + address + ", which is not mapped for writing";
    case FaultKind::kFetch:
      return "jumped to " + address + ", where there is no code";
    case FaultKind::kMisaligned:
      return "used an atomic at " + address + ", which is misaligned";
    case FaultKind::kScratch:
      return "reached byte " + address + " of its stack, which is past its scratch memory";
    case FaultKind::kInstruction:
      return "met an unknown instruction, " + fault.detail;
    default:
      return "trapped";
  }
}

}  // namespace

RunningKernel::RunningKernel(Hardware& hardware, const aql::Dispatch& dispatch,
                             compute::Launch launch)
    : symbol_(hardware.kernels.at(dispatch.kernel_object).symbol),
      logged_(hardware.kernel_log, hardware.memory,
              hardware.memory.at<aql::Queue>(launch.queue_address), launch,
              dispatch.kernel_object) {
  launch.kernel_object = dispatch.kernel_object;
  launch.arguments = dispatch.kernarg_address;
  for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
    launch.grid[axis] = axis < dispatch.setup ? dispatch.grid_size[axis] : 1;
    launch.workgroup[axis] = axis < dispatch.setup ? dispatch.workgroup_size[axis] : 1;
  }
  launch.lds_bytes = dispatch.group_segment_size;
  launch.scratch_bytes = dispatch.private_segment_size;
  launch.compute_units = hardware.machine.compute_units;
  execution_ = hardware.emulation.emulator()->start(launch);
}

void RunningKernel::advance() {
  state_ = execution_->advance();
  logged_.note(*execution_, state_);
  if (state_ == compute::State::kFaulted) raise(execution_->fault());
}

// The name comes last, since a line is cut if it is very long.
void RunningKernel::raise(const compute::Fault& fault) const {
  const std::string name = readable_name(symbol_);
  if (fault.kind == FaultKind::kLaunch) {
    notice("a dispatch cannot start, because %s. The kernel is %s", fault.detail.c_str(),
           name.c_str());
    throw BadPacket{aql::QueueError::kDimensions};
  }
  const compute::Extent& item = fault.place.work_item;
  const compute::Extent& group = fault.place.workgroup;
  notice("work-item (%u, %u, %u) of work-group (%u, %u, %u) %s. The kernel is %s", item[0], item[1],
         item[2], group[0], group[1], group[2], what_happened(fault).c_str(), name.c_str());
  if (fault.kind == FaultKind::kInstruction) throw BadPacket{aql::QueueError::kInstruction};
  if (fault.kind == FaultKind::kTrap) throw BadPacket{aql::QueueError::kTrap};
  throw PageFault{fault.address};
}

}  // namespace rocproxy::sim
