#include "queues/sdma_queue.h"

#include <algorithm>
#include <cstring>

#include "base/notice.h"

namespace rocproxy::sim {
namespace {

// Each run() returns false if the command has to wait. The stores are releases, and the load is
// an acquire, because they are how the runtime sets and awaits signals from this ring.

bool run(Hardware& hardware, const sdma::LinearCopy& copy) {
  hardware.memory.copy(copy.destination, copy.source, uint64_t{copy.count} + 1);
  return true;
}

template <int... kBits>
bool run(Hardware& hardware, const sdma::RectangleCopy<kBits...>& copy) {
  const uint64_t element = uint64_t{1} << copy.header.high_bits;
  const auto pitched = [element](const auto& side) {
    const uint64_t row = (uint64_t{side.pitch} + 1) * element;
    const uint64_t slice = (uint64_t{side.slice} + 1) * element;
    const uint64_t start = side.address + side.x * element + side.y * row + side.z * slice;
    return Memory::Pitched{start, row, slice};
  };
  hardware.memory.copy_box(
      pitched(copy.destination), pitched(copy.source),
      {(uint64_t{copy.width} + 1) * element, uint64_t{copy.height} + 1, uint64_t{copy.depth} + 1});
  return true;
}

bool run(Hardware& hardware, const sdma::Fill& fill) {
  const uint32_t value = fill.value;
  hardware.memory.fill(fill.address, (fill.count / sizeof value + 1) * sizeof value,
                       std::as_bytes(std::span(&value, 1)));
  return true;
}

bool run(Hardware& hardware, const sdma::Fence& fence) {
  std::atomic_ref(hardware.memory.at<uint32_t>(fence.address))
      .store(fence.value, std::memory_order_release);
  return true;
}

bool run(Hardware& hardware, const sdma::Atomic& atomic) {
  std::atomic_ref(hardware.memory.at<uint64_t>(atomic.address))
      .fetch_add(atomic.operand, std::memory_order_release);
  return true;
}

bool run(Hardware& hardware, const sdma::Poll& poll) {
  if ((poll.header.high_bits & sdma::kPollsMemory) == 0) return true;
  const std::atomic_ref word(hardware.memory.at<uint32_t>(poll.address));
  return (word.load(std::memory_order_acquire) & poll.mask) == poll.value;
}

bool run(Hardware& hardware, const sdma::Trap& trap) {
  hardware.events.raise(trap.event_id);
  return true;
}

bool run(Hardware& hardware, const sdma::Timestamp& timestamp) {
  hardware.memory.at<Ticks>(timestamp.address) = now();
  return true;
}

bool run(Hardware& /*hardware*/, const sdma::CacheControl& /*control*/) { return true; }

}  // namespace

SdmaQueue::SdmaQueue(Hardware& hardware, const kfd::CreateQueue& request, unsigned gpu,
                     uint64_t& doorbell)
    : Queue(gpu, doorbell),
      hardware_(hardware),
      ring_(hardware.memory.bytes(request.ring_base_address, request.ring_size)),
      read_pointer_(hardware.memory.at<uint64_t>(request.read_pointer_address)),
      jitter_(hardware.machine.harsh_seed, gpu) {}

// The runtime pads the ring's end with NOPs, so that no command wraps.
template <class Command>
Command SdmaQueue::head() const {
  const auto rest = ring_.subspan(next_ % ring_.size());
  Command command{};
  std::memcpy(&command, rest.data(), std::min(sizeof command, rest.size()));
  return command;
}

template <class Command>
size_t SdmaQueue::execute() {
  return run(hardware_, head<Command>()) ? sizeof(Command) : 0;
}

size_t SdmaQueue::execute_head() {
  const auto header = head<sdma::Header>();
  switch (header.op) {
    case sdma::Op::kNop:
      return sizeof header + header.extra_words * sizeof(uint32_t);
    case sdma::Op::kCopy:
      if (header.sub_op == sdma::kCopyLinear) return execute<sdma::LinearCopy>();
      if (header.sub_op != sdma::kCopyRectangle) break;
      return hardware_.machine.arch.major >= 12 ? execute<sdma::RectangleCopyGfx12>()
                                                : execute<sdma::RectangleCopyGfx9>();
    case sdma::Op::kFence:
      return execute<sdma::Fence>();
    case sdma::Op::kTrap:
      return execute<sdma::Trap>();
    case sdma::Op::kPoll:
      return execute<sdma::Poll>();
    case sdma::Op::kAtomic:
      return execute<sdma::Atomic>();
    case sdma::Op::kFill:
      return execute<sdma::Fill>();
    case sdma::Op::kTimestamp:
      return execute<sdma::Timestamp>();
    case sdma::Op::kCacheControl:
      return execute<sdma::CacheControl>();
  }
  return refuse(header);
}

size_t SdmaQueue::refuse(const sdma::Header& header) {
  notice("SDMA command %u.%u is not simulated, so its copy never ends. Set HSA_ENABLE_SDMA=0.",
         static_cast<unsigned>(header.op), header.sub_op);
  halt();
  return 0;
}

// A slow copy moves its bytes last, so that whoever reads them too early finds the old ones.
bool SdmaQueue::is_copying() {
  const sdma::Op op = head<sdma::Header>().op;
  if (!jitter_.harsh() || (op != sdma::Op::kCopy && op != sdma::Op::kFill)) return false;
  if (copy_due_ == kNever) copy_due_ = now() + jitter_.for_copy();
  if (now() >= copy_due_) copy_due_ = kNever;
  return copy_due_ != kNever;
}

bool SdmaQueue::step() {
  const size_t size = next_ < limit_ && !is_copying() ? execute_head() : 0;
  if (size == 0) return false;
  next_ += size;
  // Release: the runtime reuses the ring up to here.
  std::atomic_ref(read_pointer_).store(next_, std::memory_order_release);
  return true;
}

}  // namespace rocproxy::sim
