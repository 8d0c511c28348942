#include "queue/injector.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/guest.h"
#include "plugins/loader.h"
#include "queue/forwarder.h"
#include "stacks/stacks.h"

namespace rocproxy {

uint32_t real_ring_size(hsa::Agent agent, uint32_t size, uint32_t type) {
  // The runtime sizes its cooperative queue itself.
  if (plugins::expansion() == 1 || type == hsa::kCooperativeQueue) return size;
  uint32_t least = 0;
  uint32_t most = 0;
  hsa::agent_get_info(agent, hsa::AgentInfo::kQueueMinSize, &least);
  hsa::agent_get_info(agent, hsa::AgentInfo::kQueueMaxSize, &most);
  // A size that the runtime would refuse or round gets the same answer as without us.
  if (!std::has_single_bit(size) || size < least || size > most) return size;
  return std::min<uint64_t>(uint64_t{size} * std::bit_ceil(plugins::expansion()), most);
}

bool Injector::open(hsa::AmdQueue& facade, hsa::Queue* real, uint32_t queue, Recorder& recorder,
                    timing::QueueTimer* timer, tools::InterceptQueue* intercept) noexcept {
  taken_ = try_allocate<Taken>(facade.queue.size).release();
  if (taken_ == nullptr) return false;
  facade_ = &facade;
  real_ = {real};
  mask_ = facade.queue.size - 1;
  real_mask_ = real->size - 1;
  queue_ = queue;
  recorder_ = &recorder;
  timer_ = timer;
  intercept_ = intercept;
  // Relaxed: the forwarder opens after this, with a release.
  written_.store(facade.write_index, kRelaxed);
  injected_.store(0, kRelaxed);
  // A cooperative queue may still hold packets of its last user.
  for (uint64_t index = facade.read_index; index < facade.write_index; ++index) {
    taken_[index & mask_].end = index + 1;
  }
  return true;
}

void Injector::close() noexcept { std::free(std::exchange(taken_, nullptr)); }

uint64_t Injector::map_read_index(uint64_t real_read, uint64_t next) const noexcept {
  // Acquire: pairs with `raise_read_index`, as the caller may pass this very value on.
  uint64_t read = shared(facade_->read_index).load(kAcquire);
  // Relaxed: `next` brought these entries with it. If `read` is stale, an entry may be of a later
  // lap; that is larger, and only ends the walk early.
  while (read < next && shared(taken_[read & mask_].end).load(kRelaxed) <= real_read) ++read;
  return read;
}

void Injector::drain(std::atomic<uint64_t>& next) noexcept {
  const uint64_t start = next.load(kRelaxed);  // only the owner writes it
  uint64_t first = start;
  for (bool more = true; more;) {
    Batch batch;
    const uint64_t taken = fill(batch, first);
    if (taken == 0) break;
    recorder_->commit();
    first += taken;
    next.store(first, kRelease);  // pairs with Forwarder::next, whose callers then read `taken_`
    publish(batch, taken);
    more = batch.count >= Batch::kEnough;
  }
  if (first != start) recorder_->doorbell_served();
}

// Takes valid packets from `first` on, while there is room. Returns how many.
uint64_t Injector::fill(Batch& batch, uint64_t first) noexcept {
  // Acquire: a single producer may write the header first and release the index afterwards.
  const uint64_t reserved = shared(facade_->write_index).load(kAcquire);
  const uint64_t real_read = real_.read_index();
  const uint64_t read = map_read_index(real_read, first);
  raise_read_index(*facade_, read);
  const uint64_t end = std::min(reserved, read + mask_ + 1);
  const uint64_t room = real_read + real_mask_ + 1 - written();

  uint64_t index = first;
  for (; index < end && batch.count < Batch::kEnough && batch.count + plugins::expansion() <= room;
       ++index) {
    hsa::Packet& slot = facade_->queue.ring[index & mask_];
    // Acquire: pairs with the producer's release of the header, which follows the body.
    if (!hsa::is_valid(shared(slot.first_word).load(kAcquire))) break;
    const hsa::Packet packet = slot;
    // Release: a producer that polls the header before reusing the slot finds our copy done.
    shared(slot.first_word).store(hsa::kInvalidType, kRelease);
    shared(taken_[index & mask_].first_word).store(packet.first_word, kRelaxed);
    expand(batch, packet, index, static_cast<uint32_t>(index - read));
    shared(taken_[index & mask_].end)
        .store(written() + batch.count, kRelaxed);  // see `next` in `drain`
  }
  return index - first;
}

void Injector::expand(Batch& batch, const hsa::Packet& packet, uint64_t index,
                      uint32_t depth) noexcept {
  recorder_->submit(packet, index, depth);
  const uint32_t tid = stacks::thread_of(recorder_->reservations().find(index));
  plugins::Expansion expanded(packet, &facade_->queue, index, tid);
  // The records come first, so that they show no signal that timing lends.
  expanded.record(queue_);
  for (plugins::Expansion::Item& item : expanded.items()) {
    const bool is_own = &item == &expanded.own();
    if (intercept_ != nullptr) [[unlikely]] {
      intercept_->label(written() + batch.count, is_own ? index : tools::InterceptQueue::kInjected);
    } else if (timer_ != nullptr && is_own) {
      timer_->submit(item.packet, index);
    } else if (const uint64_t signal = hsa::completion_signal(item.packet);
               timer_ != nullptr && signal != 0) {
      timing::program_signals::taint({signal});
    }
    write_body(real_.queue->ring[(written() + batch.count) & real_mask_], item.packet);
    batch.first_words[batch.count++] = item.packet.first_word;
  }
}

void Injector::publish(const Batch& batch, uint64_t taken) noexcept {
  const uint64_t first = written();
  // Release: these pair with `injected` and `written`.
  injected_.store(injected() + batch.count - taken, kRelease);
  written_.store(first + batch.count, kRelease);
  publish_packets(real_, real_.queue->ring, real_mask_, first, batch.count, batch.first_words);
}

}  // namespace rocproxy
