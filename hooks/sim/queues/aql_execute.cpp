#include "queues/aql_execute.h"

#include <bit>

#include "base/notice.h"

namespace rocproxy::sim {
namespace {

constexpr uint64_t kRequestedFaultAddress = 0xdead000;

int64_t signal_value(const Memory& memory, uint64_t handle) {
  // Acquire: pairs with whoever sets the signal, on the host or on another queue.
  return std::atomic_ref(memory.at<aql::Signal>(handle).value).load(std::memory_order_acquire);
}

bool is_open(const Memory& memory, const aql::Barrier& barrier) {
  unsigned named = 0;
  unsigned met = 0;
  for (const uint64_t signal : barrier.dep_signal) {
    if (signal == 0) continue;
    ++named;
    if (signal_value(memory, signal) == 0) ++met;
  }
  return met == named || (barrier.header.type == aql::Type::kBarrierOr && met > 0);
}

bool is_open(const Memory& memory, const aql::BarrierValue& barrier) {
  if (barrier.signal == 0) return true;
  const int64_t value = signal_value(memory, barrier.signal) & barrier.mask;
  if (barrier.cond > aql::Condition::kGreaterOrEqual) throw BadPacket{aql::QueueError::kFormat};
  return aql::holds(barrier.cond, value, barrier.value);
}

std::optional<aql::QueueError> error_of(const aql::Dispatch& dispatch) {
  if (dispatch.setup == 0 || dispatch.setup > aql::kDimensionsMask) {
    return aql::QueueError::kDimensions;
  }
  if (dispatch.group_segment_size > kGroupMemoryBytes) return aql::QueueError::kGroupSize;
  if (dispatch.kernel_object == 0) return aql::QueueError::kCode;
  return std::nullopt;
}

Outcome launch(Hardware& hardware, const aql::Dispatch& dispatch) {
  if (const auto error = error_of(dispatch)) throw BadPacket{*error};

  const Kernel& kernel = hardware.kernels.at(dispatch.kernel_object);
  const bool is_programs = kernel.owner == Kernel::Owner::kProgram;
  if (is_programs && ++hardware.program_dispatches == hardware.machine.fault_at) {
    throw PageFault{kRequestedFaultAddress};
  }
  const Ticks usual = is_programs ? hardware.machine.kernel_ticks : 0;
  const bool is_emulated = hardware.machine.compute && kernel.owner != Kernel::Owner::kRocr;
  if (is_emulated && hardware.emulation.emulator() == nullptr) {
    throw BadPacket{aql::QueueError::kCode};
  }
  return {.finished = kernel.run(hardware.machine, hardware.memory, dispatch),
          .duration = kernel.sleeps ? Ticks{dispatch.grid_size[0]} * 1000 / kTickNs : usual,
          .is_kernel = true,
          .is_rocr_blit = kernel.owner == Kernel::Owner::kRocr,
          .to_emulate = is_emulated ? std::optional(dispatch) : std::nullopt};
}

Outcome launch_extended(Hardware& hardware, const aql::ExtendedDispatch& extended) {
  if (extended.dep_signal != 0 && signal_value(hardware.memory, extended.dep_signal) != 0) {
    return {false};
  }
  auto dispatch = std::bit_cast<aql::Dispatch>(extended);  // the two agree in all but these
  dispatch.setup = extended.setup;
  dispatch.grid_size = {
      extended.cluster_count_x * extended.cluster_size[0] * extended.workgroup_size[0],
      uint32_t{extended.cluster_count_y} * extended.cluster_size[1] * extended.workgroup_size[1],
      uint32_t{extended.cluster_count_z} * extended.cluster_size[2] * extended.workgroup_size[2]};
  return launch(hardware, dispatch);
}

Outcome execute_vendor(Hardware& hardware, const aql::Packet& packet) {
  switch (packet.format) {
    case aql::VendorFormat::kPm4:
      // The commands are not run. ROCr's flush the instruction cache after it has loaded code.
      hardware.kernels.forget();
      if (compute::Emulator* emulator = hardware.emulation.emulator()) emulator->forget_code();
      return {true};
    case aql::VendorFormat::kBarrierValue:
      return {is_open(hardware.memory, std::bit_cast<aql::BarrierValue>(packet))};
    case aql::VendorFormat::kExtendedDispatch:
      return launch_extended(hardware, std::bit_cast<aql::ExtendedDispatch>(packet));
  }
  notice("vendor packets of format %u are not simulated, and stop their queue.",
         static_cast<unsigned>(packet.format));
  throw BadPacket{aql::QueueError::kFormat};
}

}  // namespace

bool is_bad_dispatch(const aql::Packet& packet) {
  return packet.header.type == aql::Type::kDispatch &&
         error_of(std::bit_cast<aql::Dispatch>(packet));
}

Outcome execute(Hardware& hardware, const aql::Packet& packet) {
  switch (packet.header.type) {
    case aql::Type::kDispatch:
      return launch(hardware, std::bit_cast<aql::Dispatch>(packet));
    case aql::Type::kBarrierAnd:
    case aql::Type::kBarrierOr:
      return {is_open(hardware.memory, std::bit_cast<aql::Barrier>(packet))};
    case aql::Type::kVendor:
      return execute_vendor(hardware, packet);
    default:  // a GPU refuses agent dispatches too
      throw BadPacket{aql::QueueError::kFormat};
  }
}

}  // namespace rocproxy::sim
