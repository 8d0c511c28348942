#include "aql_queue.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "aql_execute.h"

namespace rocproxy::sim {
namespace {

constexpr uint64_t kAllComputeUnits = (uint64_t{1} << kComputeUnits) - 1;

std::span<aql::Packet> map_ring(const Memory& memory, const kfd::CreateQueue& request) {
  const auto bytes = memory.bytes(request.ring_base_address, request.ring_size);
  return {reinterpret_cast<aql::Packet*>(bytes.data()), bytes.size() / sizeof(aql::Packet)};
}

std::atomic_ref<uint16_t> header_of(aql::Packet& packet) {
  return std::atomic_ref(reinterpret_cast<uint16_t&>(packet.header));
}

// Changes a signal's value, then wakes whoever sleeps on it.
template <class Change>
void notify(Events& events, aql::Signal& signal, Change change) {
  // Read first: once the value has changed, the owner may destroy the signal.
  const bool has_event = signal.event_mailbox_ptr != 0;
  const uint32_t event = signal.event_id;
  change(std::atomic_ref(signal.value));
  if (has_event) events.raise(event);
}

}  // namespace

AqlQueue::AqlQueue(Hardware& hardware, const kfd::CreateQueue& request, unsigned gpu,
                   uint64_t& doorbell, Traits traits)
    : Queue(gpu, doorbell),
      hardware_(hardware),
      ring_(map_ring(hardware.memory, request)),
      shared_(hardware.memory.at<aql::Queue>(request.read_pointer_address -
                                             offsetof(aql::Queue, read_dispatch_id))),
      save_area_(traits.errors_as_exceptions ? request.ctx_save_restore_address : 0),
      number_(hardware.log.next_queue()),
      settings_{request.ring_base_address,           gpu,
                static_cast<uint32_t>(ring_.size()), request.queue_priority,
                traits.internal ? 1U : 0U,           kAllComputeUnits} {
  describe();
}

void AqlQueue::describe() { hardware_.log.describe(number_, created_, settings_); }

void AqlQueue::set_priority(uint32_t priority) {
  settings_.priority = priority;
  describe();
}

void AqlQueue::set_cu_mask(uint64_t mask) {
  settings_.cu_mask = mask & kAllComputeUnits;
  describe();
}

Ticks AqlQueue::due() const { return job_ ? job_->end : kNever; }

void AqlQueue::ring(uint64_t /*value*/) {
  // Acquire: pairs with the producers' updates of the write index.
  limit_ = std::atomic_ref(shared_.write_dispatch_id).load(std::memory_order_acquire);
  idle_at_ = std::max(idle_at_, now());
}

bool AqlQueue::step() {
  if (!job_) job_ = fetch();
  if (!job_ || !advance(*job_)) return false;
  const Job job = *job_;
  job_.reset();
  record(job, job.end);  // first, so that the log has whatever the program has seen finish
  release(job);
  complete(job);
  return true;
}

std::optional<AqlQueue::Job> AqlQueue::fetch() {
  if (next_ >= limit_) return std::nullopt;
  // Acquire: pairs with the producer's release of the header, which publishes the body.
  const uint16_t header = header_of(slot(next_)).load(std::memory_order_acquire);
  if (std::bit_cast<aql::Header>(header).type == aql::Type::kInvalid) {
    starved_ = true;
    return std::nullopt;
  }
  if (std::exchange(starved_, false)) idle_at_ = std::max(idle_at_, now());
  const uint64_t index = next_++;
  return Job{slot(index), index, idle_at_};
}

// Kernels follow a schedule: each starts when the last one ended, not when this thread gets round
// to it. A thread that was kept off its core therefore catches up in one round.
bool AqlQueue::advance(Job& job) {
  if (job.end != kNever) return now() >= job.end;
  try {
    const Outcome outcome = execute(hardware_, job.packet);
    if (!outcome.finished) {
      job.waited = true;
      return false;
    }
    if (outcome.is_rocr_blit && std::exchange(settings_.internal, 1) == 0) describe();

    const Ticks time = now();
    if (outcome.duration == 0) {
      job.end = std::max(time, job.start + 1);
    } else {
      if (job.waited) job.start = time;
      job.end = job.start + outcome.duration;
    }
    idle_at_ = std::max(idle_at_, job.end);
    return outcome.duration == 0 || time >= job.end;
  } catch (const BadPacket& bad) {
    record(job, now());
    report(bad.error);
    return false;
  } catch (const PageFault&) {
    record(job, now());
    throw;
  }
}

void AqlQueue::release(const Job& job) {
  constexpr auto kInvalid = std::bit_cast<uint16_t>(aql::Header{aql::Type::kInvalid, 0});
  // Relaxed: the store below publishes it.
  header_of(slot(job.index)).store(kInvalid, std::memory_order_relaxed);
  // Release: a producer that acquires this index may overwrite the slot.
  std::atomic_ref(shared_.read_dispatch_id).store(job.index + 1, std::memory_order_release);
}

void AqlQueue::complete(const Job& job) {
  if (job.packet.completion_signal == 0) return;
  auto& signal = hardware_.memory.at<aql::Signal>(job.packet.completion_signal);
  // Relaxed: the runtime sets the bit before it rings the doorbell for the packets to be timed.
  const uint32_t properties =
      std::atomic_ref(shared_.queue_properties).load(std::memory_order_relaxed);
  if ((properties & aql::kQueueProfiling) != 0) {
    signal.start_ts = job.start;
    signal.end_ts = job.end;
  }
  // Release: whoever sees the new value must see the packet's work and its times.
  notify(hardware_.events, signal,
         [](auto value) { value.fetch_sub(1, std::memory_order_release); });
}

void AqlQueue::record(const Job& job, Ticks end) {
  hardware_.log.consumed(number_, job.index, job.packet, job.start, end);
}

// Stops the queue, and makes the runtime call its error callback.
void AqlQueue::report(aql::QueueError error) {
  halt();
  const Memory& memory = hardware_.memory;
  const int64_t bit = int64_t{1} << static_cast<unsigned>(error);
  // Both are releases, for the runtime's handler thread, which acquires the value.
  if (save_area_ != 0) {
    const auto& header = memory.at<kfd::SaveAreaHeader>(save_area_);
    const uint32_t event = header.err_event_id;
    std::atomic_ref(memory.at<int64_t>(header.err_payload_addr))
        .fetch_or(bit << aql::kExceptionShift, std::memory_order_release);
    hardware_.events.raise(event);
  } else {
    notify(hardware_.events, memory.at<aql::Signal>(shared_.queue_inactive_signal),
           [bit](auto value) { value.store(bit, std::memory_order_release); });
  }
}

}  // namespace rocproxy::sim
