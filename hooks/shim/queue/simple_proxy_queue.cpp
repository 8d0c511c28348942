#include "queue/simple_proxy_queue.h"

#include <sched.h>

#include <bit>
#include <span>

#include "cpu.h"
#include "plugins/loader.h"
#include "settings.h"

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
}

const char* SimpleProxyQueue::open(hsa::Agent agent, hsa::Queue* real, uint32_t size, uint32_t id,
                                   spool::QueueState& state) {
  real_ = real;
  facade_ = nullptr;
  stalled_at_ = 0;
  was_served_ = false;
  if (!std::has_single_bit(real->size)) return "its size is not a power of two";
  const char* failure = nullptr;
  if (!recorder_.open(id, size, state) || !allocate_facade(agent, size) ||
      (plugins::are_active() &&
       !injector_.open(*facade_, real, id, recorder_, settings().timing ? &timer_ : nullptr))) {
    failure = "there was no memory for its shadow ring";
  } else if (!claim_doorbell(agent)) {
    failure = "the runtime gave no signal for its doorbell";
  }
  if (failure != nullptr) {
    close();
    return failure;
  }
  if (settings().timing) timer_.open(agent, real, id);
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
  const auto value = reinterpret_cast<intptr_t>(&spare_doorbell_);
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

bool SimpleProxyQueue::stop() {
  ring();
  // The GPU can finish a packet, and the program destroy the queue, before the thread that
  // forwarded it is out of the doorbell. That thread may also be this one, under a signal handler.
  const int64_t deadline = clock::nanoseconds() + 5 * clock::kSecond;
  while (!forwarder_.try_close()) {
    if (clock::nanoseconds() > deadline) return false;
    sched_yield();
  }
  return true;
}

void SimpleProxyQueue::close() {
  // Relaxed: the signal's next user gets it from the runtime, after the destroy below.
  if (const hsa::Signal doorbell{doorbell_.exchange(0, kRelaxed)}; doorbell.handle != 0) {
    bucket(doorbell).store(nullptr, kRelaxed);
    hsa::signal_destroy(doorbell);
  }
  if (facade_ != nullptr) hsa::memory_free(facade_);
  injector_.close();
  timer_.close();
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
  timer_.poll(UINT64_MAX);
}

bool SimpleProxyQueue::poll() noexcept {
  constexpr uint64_t kPatience = 64;  // kernels finish out of order, but not by much
  timer_.poll(kPatience);

  // A packet that stays ready for two polls has no doorbell coming that we would see. Ringing any
  // sooner would take packets away from their producers' own doorbells, which could then return
  // with the packet not yet forwarded.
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
  return waiting || (was_full && made_room);
}

bool SimpleProxyQueue::was_bypassed() const noexcept {
  // In this order, because the forwarder raises its own index before the real one.
  const uint64_t submitted = RealQueue{real_}.write_index();
  return submitted > (plugins::are_active() ? injector_.written() : forwarder_.next());
}

void* SimpleProxyQueue::address_of(hsa::QueueInfo what) noexcept {
  switch (what) {
    case hsa::QueueInfo::kDoorbellAddress:
      return &spare_doorbell_;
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
