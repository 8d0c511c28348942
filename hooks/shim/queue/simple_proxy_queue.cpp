#include "queue/simple_proxy_queue.h"

#include <sched.h>

#include <bit>
#include <span>

#include "base/settings.h"
#include "cpu.h"
#include "plugins/loader.h"
#include "spool/events.h"
#include "tools/doorbell.h"

namespace rocproxy {
namespace {

hsa::Status pick_kernarg_region(hsa::Region region, void* chosen) {
  uint32_t segment = 0;
  uint32_t flags = 0;
  if (hsa::region_get_info(region, hsa::RegionInfo::kSegment, &segment) == hsa::kSuccess &&
      segment == hsa::kGlobalSegment &&
      hsa::region_get_info(region, hsa::RegionInfo::kGlobalFlags, &flags) == hsa::kSuccess &&
      (flags & hsa::kKernargFlag) != 0 && static_cast<hsa::Region*>(chosen)->handle == 0) {
    *static_cast<hsa::Region*>(chosen) = region;
  }
  return hsa::kSuccess;
}

}  // namespace

std::atomic<SimpleProxyQueue*> SimpleProxyQueue::by_doorbell_[size_t{1} << kBucketBits];

void SimpleProxyQueue::forget_all() noexcept {
  for (auto& entry : by_doorbell_) {
    if (entry.load(kRelaxed) != nullptr) entry.store(nullptr, kRelaxed);  // one thread is left
  }
  tools::forget_queues();
}

const char* SimpleProxyQueue::open(hsa::Agent agent, hsa::Queue* real, uint32_t size, uint32_t id,
                                   spool::QueueState& state) {
  real_ = real;
  facade_ = nullptr;
  stalled_at_ = 0;
  was_served_ = has_explained_ = false;
  if (!std::has_single_bit(real->size)) return "its size is not a power of two";
  interception_ = tools::follow(agent, *real, id);
  // A signal that is lent above an intercept queue may end up on another packet.
  const bool is_timed_here = settings().timing && !interception_.is_intercepted;
  const char* failure = nullptr;
  if (!recorder_.open(id, size, state) || !allocate_facade(agent, size) ||
      (plugins::are_active() &&
       !injector_.open(*facade_, real, id, recorder_, is_timed_here ? &timer_ : nullptr,
                       interception_.queue))) {
    failure = "there was no memory for its shadow ring";
  } else if (!claim_doorbell(agent)) {
    failure = "the runtime gave no signal for its doorbell";
  }
  if (failure != nullptr) {
    close();
    return failure;
  }
  if (is_timed_here) timer_.open(agent, real, id);
  reveal_doorbell();
  forwarder_.open(*facade_, real->ring, RealQueue{real});
  return nullptr;
}

// Kernels are given the facade, and may enqueue on it, so it lives where the GPU can reach it: in
// the fine-grained host memory that the runtime uses for its own rings.
bool SimpleProxyQueue::allocate_facade(hsa::Agent agent, uint32_t size) {
  hsa::Region region{};
  hsa::agent_iterate_regions(agent, pick_kernarg_region, &region);
  void* memory = nullptr;
  const size_t bytes = cpu::kPageBytes + size_t{size} * sizeof(hsa::Packet);
  if (region.handle == 0 || hsa::memory_allocate(region, bytes, &memory) != hsa::kSuccess) {
    return false;
  }
  // The runtime finds its own object through a pointer behind the descriptor, at a place that
  // differs between releases. With the whole page copied, a call that we do not know of reaches
  // the real queue.
  std::memcpy(memory, real_,
              cpu::kPageBytes - reinterpret_cast<uintptr_t>(real_) % cpu::kPageBytes);
  facade_ = static_cast<hsa::AmdQueue*>(memory);
  facade_->queue.size = size;
  facade_->write_index = RealQueue{real_}.write_index();
  facade_->read_index = RealQueue{real_}.read_index();
  facade_->queue.ring = static_cast<hsa::Packet*>(memory) + cpu::kPageBytes / sizeof(hsa::Packet);
  std::ranges::fill(std::span(facade_->queue.ring, size), hsa::Packet{hsa::kInvalidType, {}, {}});
  return true;
}

bool SimpleProxyQueue::claim_doorbell(hsa::Agent agent) {
  // At most one bucket in eight is taken, so this many collisions in a row do not happen.
  constexpr size_t kTries = 16;
  hsa::Signal rejected[kTries];
  size_t rejects = 0;
  bool claimed = false;
  hsa::Signal signal{};
  // Where an ordinary signal has its value, a real doorbell has the hardware's address. A program
  // that stores through it reaches the spare word, and the service thread forwards its packets.
  const auto value = reinterpret_cast<intptr_t>(spare_doorbell());
  // With the GPU as its only consumer, a signal uses up none of the driver's few events.
  while (!claimed && rejects < kTries &&
         hsa::signal_create(value, 1, &agent, &signal) == hsa::kSuccess) {
    doorbell_.store(signal.handle, kRelaxed);
    SimpleProxyQueue* empty = nullptr;
    // Release: pairs with `find`, which then compares the handle stored above.
    claimed = bucket(signal).compare_exchange_strong(empty, this, kRelease, kRelaxed);
    if (!claimed) rejected[rejects++] = signal;
  }
  for (const hsa::Signal reject : std::span(rejected, rejects)) hsa::signal_destroy(reject);
  if (claimed) {
    facade_->queue.doorbell = signal;
  } else {
    // Relaxed: no bucket leads here.
    doorbell_.store(0, kRelaxed);
  }
  return claimed;
}

// Takes the stores of a program or kernel that rings the hardware itself. It is the last word of
// the descriptor's page, which the runtime does not use.
uint64_t* SimpleProxyQueue::spare_doorbell() const noexcept {
  return reinterpret_cast<uint64_t*>(facade_->queue.ring) - 1;
}

// rocprofiler-sdk keeps a write index of its own, and publishes it at a doorbell that it knows by
// the signal's kind and queue. So once a tool above us has the index, our doorbell has to look like
// the hardware's. Not before: some programs then store to it without a call. True if it is changed.
bool SimpleProxyQueue::reveal_doorbell() noexcept {
  tools::Doorbell& doorbell = tools::doorbell_of(facade_->queue);
  if (!tools::has_taken_write_index() || doorbell.kind == tools::kDoorbellKind) return false;
  doorbell.queue = &facade_->queue;
  shared(doorbell.kind).store(tools::kDoorbellKind, kRelease);  // the tool then reads `queue`
  return true;
}

void SimpleProxyQueue::watch_tools_above() noexcept {
  // A tool that came while the queue was in use has missed the doorbells since.
  if (reveal_doorbell()) {
    tools::ring_from_above(facade_->queue.doorbell, std::max<uint64_t>(forwarder_.next(), 1) - 1);
  }
  explain_unknown_threads();
}

void SimpleProxyQueue::explain_unknown_threads() noexcept {
  if (has_explained_ || !recorder_.reservations().has_missed_one()) return;
  has_explained_ = tools::has_taken_write_index();
  if (has_explained_) {
    spool::write_fact(spool::FactKey::kToolNote,
                      "Packets have no thread, range or call site, because a profiler that started "
                      "after rocproxy reserves their slots itself. Start it before the runtime, or "
                      "run without it.");
  }
}

timing::QueueTimer& SimpleProxyQueue::active_timer() noexcept {
  return interception_.queue != nullptr ? interception_.queue->timer() : timer_;
}

bool SimpleProxyQueue::stop() {
  ring();
  // The GPU can finish a packet, and the program destroy the queue, before the thread that
  // forwarded it is out of the doorbell. That thread may also be this one, under a signal handler.
  const int64_t deadline = clock::nanoseconds() + 5 * clock::kSecond;
  while (!forwarder_.try_close()) {
    if (clock::nanoseconds() > deadline) return false;
    sched_yield();
  }
  explain_unknown_threads();
  return true;
}

void SimpleProxyQueue::close() {
  // Relaxed: the signal's next user gets it from the runtime, after the destroy below.
  if (const hsa::Signal doorbell{doorbell_.exchange(0, kRelaxed)}; doorbell.handle != 0) {
    bucket(doorbell).store(nullptr, kRelaxed);
    hsa::fields_of(doorbell)->kind = hsa::kUserSignal;  // undoes `reveal_doorbell`
    hsa::signal_destroy(doorbell);
  }
  if (facade_ != nullptr) hsa::memory_free(facade_);
  injector_.close();
  timer_.close();
  if (interception_.queue != nullptr) tools::stop_following(*interception_.queue);
  interception_ = {};
  recorder_.close();
}

void SimpleProxyQueue::ring() noexcept {
  if (plugins::are_active()) return ring_plugins();
  settings().timing ? ring_timed() : ring_plain();
}

uint64_t SimpleProxyQueue::map_read_index(uint64_t read) const noexcept {
  return plugins::are_active() ? injector_.map_read_index(read, forwarder_.next()) : read;
}

void SimpleProxyQueue::settle() noexcept {
  ring();
  explain_unknown_threads();
  active_timer().poll(UINT64_MAX);
}

bool SimpleProxyQueue::poll() noexcept {
  constexpr uint64_t kPatience = 64;  // kernels finish out of order, but not by much
  const bool is_flooded = active_timer().poll(kPatience);
  watch_tools_above();

  // If a packet stays ready for two polls, the program rings its doorbell in a way that we cannot
  // see. Ringing any sooner would take packets away from their producers' own doorbells, which
  // could then return with the packet not yet forwarded.
  const uint64_t next = forwarder_.next();
  const bool waiting = forwarder_.is_ready(next) && !forwarder_.has_owner();
  if (waiting && stalled_at_ == next + 1) {
    was_served_ = true;
    ring();
  }
  stalled_at_ = waiting ? next + 1 : 0;

  // A producer that spins on the field of a full ring moves only as fast as we refresh it.
  // Relaxed: it only sets the pace of the polls.
  const uint64_t shown = shared(facade_->read_index).load(kRelaxed);
  const bool was_full = load_write_index() - shown >= facade_->queue.size - 1;
  const bool made_room = show_read_index(map_read_index(RealQueue{real_}.read_index())) != shown;
  return waiting || is_flooded || (was_full && made_room);
}

bool SimpleProxyQueue::was_bypassed() const noexcept {
  // In this order, because the forwarder raises its own index before the real one.
  const uint64_t submitted = RealQueue{real_}.write_index();
  return submitted > (plugins::are_active() ? injector_.written() : forwarder_.next());
}

// The forwarder cannot take these headers for new packets: it comes back to a slot only after the
// read index has passed it, and the read index of a failed queue stands still.
void SimpleProxyQueue::show_unconsumed(bool is_shown) noexcept {
  const uint64_t next = forwarder_.next();
  const uint64_t mask = facade_->queue.size - 1;
  for (uint64_t index = map_read_index(RealQueue{real_}.read_index()); index < next; ++index) {
    uint32_t first_word = hsa::kInvalidType;
    // Relaxed, here and below: the program reads them on this thread.
    if (is_shown && plugins::are_active()) {
      first_word = injector_.first_word(index);
    } else if (is_shown && interception_.queue != nullptr) {
      first_word = interception_.queue->first_word(index);
    } else if (is_shown) {
      first_word = shared(real_->ring[index & mask].first_word).load(kRelaxed);
    }
    shared(facade_->queue.ring[index & mask].first_word).store(first_word, kRelaxed);
  }
}

void* SimpleProxyQueue::address_of(hsa::QueueInfo what) noexcept {
  switch (what) {
    case hsa::QueueInfo::kDoorbellAddress:
      return spare_doorbell();
    case hsa::QueueInfo::kReadPointer:
      return &facade_->read_index;
    case hsa::QueueInfo::kWritePointer:
      return &facade_->write_index;
    case hsa::QueueInfo::kMetadataRing:
      break;
  }
  return nullptr;
}

}  // namespace rocproxy
