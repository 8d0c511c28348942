#include "queues/aql_queue.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "queues/notify.h"

namespace rocproxy::sim {
namespace {

// How many packets a harsh queue fetches ahead, and how many it runs at once.
constexpr size_t kHarshDepth = 8;

std::span<aql::Packet> map_ring(const Memory& memory, const kfd::CreateQueue& request) {
  const auto bytes = memory.bytes(request.ring_base_address, request.ring_size);
  return {reinterpret_cast<aql::Packet*>(bytes.data()), bytes.size() / sizeof(aql::Packet)};
}

std::atomic_ref<uint16_t> header_of(aql::Packet& packet) {
  return std::atomic_ref(reinterpret_cast<uint16_t&>(packet.header));
}

}  // namespace

AqlQueue::AqlQueue(Hardware& hardware, const kfd::CreateQueue& request, unsigned gpu,
                   uint64_t& doorbell, Traits traits)
    : Queue(gpu, doorbell),
      hardware_(hardware),
      ring_(map_ring(hardware.memory, request)),
      shared_address_(request.read_pointer_address - offsetof(aql::Queue, read_dispatch_id)),
      shared_(hardware.memory.at<aql::Queue>(shared_address_)),
      save_area_(traits.errors_as_exceptions ? request.ctx_save_restore_address : 0),
      number_(hardware.log.next_queue()),
      jitter_(hardware.machine.harsh_seed, number_),
      settings_{request.ring_base_address,
                gpu,
                static_cast<uint32_t>(ring_.size()),
                static_cast<uint16_t>(request.queue_priority),
                static_cast<uint16_t>(traits.internal),
                0,
                hardware.machine.all_compute_units()} {
  describe();
}

void AqlQueue::describe() { hardware_.log.describe(number_, created_, settings_); }

void AqlQueue::set_priority(uint32_t priority) {
  settings_.priority = static_cast<uint16_t>(priority);
  describe();
}

void AqlQueue::set_cu_mask(const CuMask& mask) {
  settings_.cu_mask = mask;
  describe();
}

bool AqlQueue::has_kernel_in(compute::State state) const {
  return std::ranges::any_of(emulated_,
                             [state](const auto& each) { return each.kernel.state() == state; });
}

bool AqlQueue::awaits_runtime() const {
  return scratch_.awaits_runtime() || has_kernel_in(compute::State::kCallingHost);
}

Ticks AqlQueue::due() const {
  if (has_kernel_in(compute::State::kPolling)) return 0;
  return std::min(running_.empty() ? kNever : running_.begin()->first,
                  stalled_until_ == 0 ? kNever : stalled_until_);
}

void AqlQueue::ring(uint64_t /*value*/) {
  // Acquire: pairs with the producers' updates of the write index.
  const uint64_t limit = std::atomic_ref(shared_.write_dispatch_id).load(std::memory_order_acquire);
  if (std::exchange(limit_, limit) != limit) offered_at_ = now();
}

bool AqlQueue::step() {
  const size_t depth = jitter_.harsh() ? kHarshDepth : 1;
  while (fetched_.size() < depth && fetch()) {
  }
  if (complete_due()) return true;
  if (is_stalled()) return false;
  if (launch()) return true;
  // The producer may be waiting for these slots.
  if (jitter_.harsh()) release(launched_);
  return false;
}

bool AqlQueue::fetch() {
  if (jitter_.harsh() && next_ >= limit_) ring(0);
  // A slot that has not been released still holds the header of the last lap.
  if (next_ >= limit_ || next_ - released_ == ring_.size()) return false;
  // Acquire: pairs with the producer's release of the header, which publishes the body.
  const auto header =
      std::bit_cast<aql::Header>(header_of(slot(next_)).load(std::memory_order_acquire));
  if (header.type == aql::Type::kInvalid) {
    starved_ = true;
    return false;
  }
  if (std::exchange(starved_, false)) offered_at_ = now();
  const bool alone = !jitter_.harsh() || (header.ordering & aql::kBarrierBit) != 0;
  fetched_.push_back({slot(next_), next_, jitter_.for_packet(), alone, offered_at_});
  ++next_;
  return true;
}

bool AqlQueue::is_stalled() {
  if (!fetched_.empty() && fetched_.front().jitter.stall != 0) {
    stalled_until_ = next_start_ = now() + std::exchange(fetched_.front().jitter.stall, 0);
  }
  if (stalled_until_ != 0 && now() >= stalled_until_) stalled_until_ = 0;
  return stalled_until_ != 0;
}

bool AqlQueue::may_overlap(const FetchedPacket& fetched) const {
  return (fetched.packet.header.ordering & aql::kBarrierBit) == 0 && running_.empty() &&
         !has_kernel_in(compute::State::kWorking);
}

bool AqlQueue::launch() {
  if (scratch_.is_changing(is_busy()) || fetched_.empty()) return false;
  FetchedPacket& fetched = fetched_.front();
  const bool lacks_scratch =
      !scratch_.suffices_for(fetched.packet) && !is_bad_dispatch(fetched.packet);
  fetched.alone |= lacks_scratch || running_.size() == kHarshDepth;
  if (fetched.alone && is_busy() && (lacks_scratch || !may_overlap(fetched))) return false;
  if (lacks_scratch) {
    release(launched_);
    scratch_.ask_for_more();
    fetched.waited = true;
    return false;
  }
  fetched.start = std::max({fetched.start, next_start_, fetched.alone ? idle_at_ : 0});
  const auto outcome = try_execute(fetched);
  if (!outcome) return false;
  begin(fetched, *outcome);
  fetched_.pop_front();
  return true;
}

// Kernels follow a schedule: each starts when it could have, not when this thread gets round to
// it. A thread that was kept off its core therefore catches up in one round.
void AqlQueue::begin(FetchedPacket& fetched, const Outcome& outcome) {
  const Ticks duration = outcome.duration + (outcome.is_kernel ? fetched.jitter.overrun : 0);
  if (duration != 0 && fetched.waited) fetched.start = now();
  if (outcome.to_emulate) fetched.start = std::max(fetched.start, now());
  fetched.end = duration != 0 ? fetched.start + duration : std::max(now(), fetched.start + 1);
  // What takes no time, such as a barrier, ends before the next packet starts.
  next_start_ = duration != 0 ? fetched.start : fetched.end;
  idle_at_ = std::max(idle_at_, fetched.end);
  record(fetched, fetched.end);  // first, so that the log has whatever the program has seen taken
  launched_ = fetched.index + 1;
  scratch_.note_launch(fetched.packet);
  if (std::exchange(settings_.scratch, scratch_.size()) != scratch_.size()) describe();
  if (outcome.to_emulate) {
    const compute::Launch launch{
        .owner = owner_number(getpid(), gpu()),
        .packet_address = settings_.ring + fetched.index % ring_.size() * sizeof(aql::Packet),
        .queue_address = shared_address_,
        .dispatch_id = fetched.index};
    emulated_.emplace_back(fetched, hardware_, *outcome.to_emulate, launch);
    return;
  }
  if (!fetched.jitter.keeps_slot) release(launched_);
  if (duration == 0 && running_.empty()) {
    complete(fetched);
  } else {
    running_.emplace(fetched.end, fetched);
  }
}

bool AqlQueue::run_kernels() {
  bool worked = false;
  for (auto each = emulated_.begin(); each != emulated_.end();) {
    try {
      each->kernel.advance();
    } catch (const BadPacket& bad) {
      report(bad.error);
      return true;
    }
    const bool has_finished = each->kernel.state() == compute::State::kFinished;
    worked |= has_finished || each->kernel.state() == compute::State::kWorking;
    if (has_finished) {
      const FetchedPacket fetched = each->fetched;
      each = emulated_.erase(each);
      finish_emulated(fetched);
    } else {
      ++each;
    }
  }
  return worked;
}

// It lasts as long as its instructions took, or as long as it was due to, if that is more.
void AqlQueue::finish_emulated(FetchedPacket fetched) {
  fetched.end = std::max(fetched.end, now());
  idle_at_ = std::max(idle_at_, fetched.end);
  release(launched_);
  running_.emplace(fetched.end, fetched);
  complete_due();
}

// Returns nothing if the packet has to wait or has stopped the queue.
std::optional<Outcome> AqlQueue::try_execute(FetchedPacket& fetched) {
  try {
    const Outcome outcome = execute(hardware_, fetched.packet);
    if (!outcome.finished) {
      fetched.waited = true;
      return std::nullopt;
    }
    if (outcome.is_rocr_blit && std::exchange(settings_.internal, 1) == 0) describe();
    return outcome;
  } catch (const BadPacket& bad) {
    fetched.alone = true;  // the kernels before it end first
    if (!is_busy()) {
      record(fetched, now());
      release(launched_);
      report(bad.error);
    }
    return std::nullopt;
  } catch (const PageFault&) {
    record(fetched, now());
    release(launched_);
    throw;
  }
}

// Hands back every slot before the index `end`, as far as no emulated kernel needs it.
void AqlQueue::release(uint64_t end) {
  if (!emulated_.empty()) end = std::min(end, emulated_.front().fetched.index);
  if (end <= released_) return;
  constexpr auto kInvalid = std::bit_cast<uint16_t>(aql::Header{aql::Type::kInvalid, 0});
  // Relaxed: the store below publishes them.
  while (released_ < end) header_of(slot(released_++)).store(kInvalid, std::memory_order_relaxed);
  // Release: a producer that acquires this index may overwrite the slots.
  std::atomic_ref(shared_.read_dispatch_id).store(end, std::memory_order_release);
}

bool AqlQueue::complete_due() {
  if (running_.empty() || now() < running_.begin()->first) return false;
  complete(running_.extract(running_.begin()).mapped());
  return true;
}

void AqlQueue::complete(const FetchedPacket& fetched) {
  // The read index never lags behind a signal.
  if (!jitter_.harsh() || fetched.packet.completion_signal != 0) release(fetched.index + 1);
  if (fetched.packet.completion_signal == 0) return;
  auto& signal = hardware_.memory.at<aql::Signal>(fetched.packet.completion_signal);
  // Relaxed: the runtime sets the bit before it rings the doorbell for the packets to be timed.
  const uint32_t properties =
      std::atomic_ref(shared_.queue_properties).load(std::memory_order_relaxed);
  if ((properties & aql::kQueueProfiling) != 0) {
    signal.start_ts = fetched.start;
    signal.end_ts = fetched.end;
  }
  // Release: whoever sees the new value must see the packet's work and its times.
  notify(hardware_.events, signal,
         [](auto value) { value.fetch_sub(1, std::memory_order_release); });
}

void AqlQueue::record(const FetchedPacket& fetched, Ticks end) {
  hardware_.log.consumed(number_, fetched.index, fetched.packet, fetched.start, end);
}

// Stops the queue, and makes the runtime call its error callback.
void AqlQueue::report(aql::QueueError error) {
  halt();
  const Memory& memory = hardware_.memory;
  // Both are releases, for the runtime's handler thread, which acquires the value.
  if (save_area_ != 0) {
    const auto& header = memory.at<kfd::SaveAreaHeader>(save_area_);
    const uint32_t event = header.err_event_id;
    std::atomic_ref(memory.at<int64_t>(header.err_payload_addr))
        .fetch_or(int64_t{1} << aql::exception_bit(error), std::memory_order_release);
    hardware_.events.raise(event);
  } else {
    const int64_t bit = int64_t{1} << static_cast<unsigned>(error);
    notify(hardware_.events, memory.at<aql::Signal>(shared_.queue_inactive_signal),
           [bit](auto value) { value.store(bit, std::memory_order_release); });
  }
}

}  // namespace rocproxy::sim
