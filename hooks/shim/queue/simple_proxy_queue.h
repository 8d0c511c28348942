// The queue that the program gets in place of the real one.
//
// The program holds the *facade*: a copy of the real descriptor with a ring and a doorbell of its
// own. The real descriptor is never changed, because the runtime's scratch handler, debuggers and
// the firmware all read it. The facade's doorbell is an ordinary signal, which also tells our
// queues from any other: see `find`.
#pragma once

#include "base/hash.h"
#include "hsa/api.h"
#include "markers/producer.h"
#include "queue/forwarder.h"
#include "queue/injector.h"
#include "queue/real_queue.h"
#include "queue/recorder.h"
#include "timing/queue_timer.h"
#include "tools/hooks.h"

namespace rocproxy {

// The record comes first, so that it shows the packet without the signal that timing lends it.
struct RecordAndTime {
  Recorder& recorder;
  timing::QueueTimer& timer;

  void submit(hsa::Packet& packet, uint64_t index, uint32_t depth) const noexcept {
    recorder.submit(packet, index, depth);
    timer.submit(packet, index);
  }
  void submit_all(std::span<hsa::Packet> packets, uint64_t first, uint32_t depth) const noexcept {
    recorder.submit_all(packets, first, depth);
    timer.submit_all(packets, first);
  }
  void commit() const noexcept { recorder.commit(); }
  void doorbell_served() const noexcept { recorder.doorbell_served(); }
};

// Objects of this class are reused but never freed, so a lookup may race with `close`.
class alignas(64) SimpleProxyQueue {
 public:
  // The proxy that this signal is the doorbell of, or null. The handle is never dereferenced.
  static SimpleProxyQueue* find(hsa::Signal signal) noexcept {
    // Acquire: pairs with the release in `claim_doorbell`.
    SimpleProxyQueue* proxy = bucket(signal).load(kAcquire);
    return proxy != nullptr && proxy->doorbell_.load(kRelaxed) == signal.handle ? proxy : nullptr;
  }
  static SimpleProxyQueue* find(const hsa::Queue* queue) noexcept {
    return queue != nullptr ? find(queue->doorbell) : nullptr;
  }

  // In a forked child.
  static void forget_all() noexcept;

  // Builds a facade of `size` slots for `real`. Returns null, or why that failed.
  const char* open(hsa::Agent agent, hsa::Queue* real, uint32_t size, uint32_t id,
                   spool::QueueState& state);
  // Forwards what is left and stops forwarding; false if an owner would not leave.
  bool stop();
  // Frees the facade. The real queue is the caller's to destroy, after `stop` and before this.
  void close();

  [[nodiscard]] hsa::Queue* facade() const noexcept { return &facade_->queue; }
  [[nodiscard]] hsa::Queue* real() const noexcept { return real_; }

  // The write index is a plain atomic in the facade, since some programs use the field directly.
  // Each operation has the strongest order that a caller can ask for.
  [[nodiscard]] uint64_t load_write_index() const noexcept { return write_index().load(kAcquire); }

  // `who` returns the Producer.
  template <auto who>
  uint64_t add_write_index(uint64_t count) noexcept {
    const Producer producer = who();
    const uint64_t first = write_index().fetch_add(count, kAcquireRelease);
    note_reservation(first, count, producer);
    return first;
  }

  template <auto who>
  uint64_t swap_write_index(uint64_t expected, uint64_t desired) noexcept {
    if (write_index().compare_exchange_strong(expected, desired, kAcquireRelease) &&
        desired > expected) {
      note_reservation(expected, desired - expected, who());
    }
    return expected;
  }

  template <auto who>
  void store_write_index(uint64_t index) noexcept {
    // The headers may be valid already, so the note has to come first.
    // Relaxed: only a queue's one producer may store the index.
    const uint64_t first = write_index().load(kRelaxed);
    if (index > first) note_reservation(first, index - first, who());
    cpu::store_fence();  // as in the runtime's own release
    write_index().store(index, kRelease);
  }

  // Takes the real queue's read index, which without plugins is also the facade's.
  uint64_t show_read_index(uint64_t read) const noexcept {
    return forwarder_.show_read_index(read);
  }

  // The facade's read index for one of the real queue's. They differ once plugins inject.
  [[nodiscard]] uint64_t map_read_index(uint64_t read) const noexcept;
  // How far the real write index is ahead for that reason.
  [[nodiscard]] uint64_t injected() const noexcept { return injector_.injected(); }

  // The doorbell hook is chosen once, so that a feature that is off costs nothing.
  void ring_plain() noexcept { forwarder_.ring(recorder_); }
  void ring_timed() noexcept {
    RecordAndTime callback{recorder_, timer_};
    forwarder_.ring(callback);
  }
  void ring_plugins() noexcept { forwarder_.ring(injector_); }
  // Rings in the way that the settings ask for.
  void ring() noexcept;

  // For the service thread: serves a program that does not call us. True if it should return soon.
  bool poll() noexcept;
  // Whether `poll` has had to ring.
  [[nodiscard]] bool was_served() const noexcept { return was_served_; }
  // At exit: forwards what is left, and records the times of all that has finished.
  void settle() noexcept;
  // Whether something other than the forwarder has submitted to the real queue.
  [[nodiscard]] bool was_bypassed() const noexcept;
  // False if another tool hides how far the GPU has read.
  [[nodiscard]] bool knows_depth() const noexcept {
    return !interception_.is_intercepted || interception_.queue != nullptr;
  }
  // Once the queue has failed: shows the headers of the packets that the GPU has not consumed in
  // the shadow ring, where the program looks for the one at fault, or hides them again.
  void show_unconsumed(bool is_shown) noexcept;
  // Where hsa_amd_queue_get_info should point the program, or null to give the real answer.
  [[nodiscard]] void* address_of(hsa::QueueInfo what) noexcept;

 private:
  static constexpr int kBucketBits = 13;

  static std::atomic<SimpleProxyQueue*>& bucket(hsa::Signal signal) noexcept {
    return by_doorbell_[hash(signal.handle, kBucketBits)];
  }

  [[nodiscard]] std::atomic_ref<uint64_t> write_index() const noexcept {
    return shared(facade_->write_index);
  }

  void note_reservation(uint64_t first, uint64_t count, Producer producer) noexcept {
    if (count == 0) return;  // `first` belongs to whoever reserves next
    recorder_.reservations().note(first, count, producer, forwarder_.next());
  }

  bool allocate_facade(hsa::Agent agent, uint32_t size);
  bool claim_doorbell(hsa::Agent agent);
  [[nodiscard]] uint64_t* spare_doorbell() const noexcept;
  bool reveal_doorbell() noexcept;
  void watch_tools_above() noexcept;
  void explain_unknown_threads() noexcept;
  timing::QueueTimer& active_timer() noexcept;

  // One proxy a bucket: a doorbell that collides is swapped for another signal.
  static std::atomic<SimpleProxyQueue*> by_doorbell_[size_t{1} << kBucketBits];

  std::atomic<uint64_t> doorbell_{0};
  hsa::AmdQueue* facade_ = nullptr;
  hsa::Queue* real_ = nullptr;
  uint64_t stalled_at_ = 0;  // the service thread's: 1 + the ready index at its last poll
  tools::Interception interception_;
  bool was_served_ = false;
  bool has_explained_ = false;
  Forwarder<RealQueue> forwarder_;
  Recorder recorder_;
  timing::QueueTimer timer_;
  Injector injector_;
};

}  // namespace rocproxy
