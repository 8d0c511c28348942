// Moves packets from the shadow ring, which the program fills, to the real ring, which the GPU
// reads. It knows nothing of the runtime or the spool.
//
//              facade.read_index        next_        facade.write_index
//   shadow ring  ... free ... | forwarded | valid or not | ... free ...
//   real ring    ... free ... | published | ... free ...
//                   real read index   real write index
//
// Both rings have the same size, and a packet has the same index in both. With plugins that is not
// so: see queue/injector.h.
//
// Any thread may ring at any time. One of them becomes the *owner* and forwards for all; the
// others return at once. Nobody waits: not for a header, for room or for the owner, because the
// caller may be the very thread that has to move first.
//
//  1. read_index <= next_ <= write_index, and each only rises. The write index may lead by more
//     than the ring.
//  2. Headers decide what is forwarded. The value stored to a doorbell means nothing.
//  3. Packets go once each and in order, up to the first invalid header.
//  4. A shadow slot is invalid again before its copy is published. The program may refill it as
//     soon as the GPU has taken the copy. Only a failed queue shows its headers again, while the
//     program's error callback runs: see SimpleProxyQueue::show_unconsumed.
//  5. The program sees the GPU's own read index, so a slot that is free to it is free in both
//  rings.
//  6. The real doorbell only rises, and never passes the last published packet.
//  7. A packet's record is committed before the GPU can see the packet.
//  8. No doorbell is lost: a packet that is next in line when its doorbell is rung gets forwarded
//     without another one, and without the service thread.
//
// tests/proof/forwarder.pml is a model of this file. Change the two together.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstring>
#include <iterator>

#include "base/atomic.h"
#include "base/process_fence.h"
#include "cpu.h"
#include "hsa/abi.h"

namespace rocproxy {

// The real queue, reached through the runtime.
template <typename T>
concept Device = requires(const T device, uint64_t index) {
                   { device.read_index() } -> std::same_as<uint64_t>;
                   device.set_write_index(index);
                   device.ring(index);
                 };

// Sees each packet before the GPU does, always on the owner's thread. `packet` is a private copy;
// `commit` follows each batch, and `doorbell_served` each ring that carried packets.
template <typename T>
concept SubmitCallback = requires(T callback, hsa::Packet& packet, uint64_t index, uint32_t depth) {
                           callback.submit(packet, index, depth);
                           callback.commit();
                           callback.doorbell_served();
                         };

// Moves the packets in a way of its own, as the owner, and raises `next` past them. Only the choice
// of the owner is then this file's.
template <typename T>
concept Drainer = requires(T drainer, std::atomic<uint64_t>& next) { drainer.drain(next); };

template <typename T>
concept OwnersWork = SubmitCallback<T> || Drainer<T>;

// Shows a read index to those who read the facade's field directly.
inline void raise_read_index(hsa::AmdQueue& facade, uint64_t read) noexcept {
  const auto shown = shared(facade.read_index);
  // Release: pairs with a producer's load of the field, and passes on what we acquired from the
  // GPU: the slots below are invalid and may be refilled.
  uint64_t old = shown.load(kRelaxed);
  while (old < read && !shown.compare_exchange_weak(old, read, kRelease, kRelaxed)) {
  }
}

// Hands the GPU `count` packets from `first` on, whose bodies are in the ring already. The ring and
// its mask are references, so that they are loaded after the runtime's call and not saved across
// it.
[[gnu::always_inline]] inline void publish_packets(const Device auto& real,
                                                   hsa::Packet* const& ring, const uint64_t& mask,
                                                   uint64_t first, uint32_t count,
                                                   const uint32_t* first_words) noexcept {
  real.set_write_index(first + count);
  cpu::store_fence();  // the real ring may be write-combined device memory
  // Release: the GPU may read a header before any doorbell, and must then find the whole body.
  // The first goes last, so that it finds the whole batch too.
  for (uint32_t offset = count; offset-- > 0;) {
    shared(ring[(first + offset) & mask].first_word).store(first_words[offset], kRelease);
  }
  real.ring(first + count - 1);
}

template <Device RealQueue>
class Forwarder {
 public:
  // The facade's ring must be all invalid, and its indices those of the real queue.
  void open(hsa::AmdQueue& facade, hsa::Packet* real_ring, RealQueue real) noexcept {
    facade_ = &facade;
    shadow_ = facade.queue.ring;
    real_ring_ = real_ring;
    real_ = real;
    mask_ = facade.queue.size - 1;
    next_.store(facade.write_index, kRelaxed);
    contended_.store(!process_fence::is_available(), kRelaxed);
    // Release: pairs with the next owner's increment, which then sees all of the above.
    asks_.store(0, kRelease);
  }

  // The doorbell: everything valid by now is forwarded, by this thread or by the current owner.
  void ring(OwnersWork auto& callback) noexcept {
    cpu::store_fence();  // the caller may have written its packets with non-temporal stores
    const bool is_owner = ask();
    if (!is_owner || is_contended()) [[unlikely]] {
      ring_contended(callback, is_owner);
      return;
    }
    drain(callback);
    // Release: pairs with the next owner's `ask`. A plain store, since an atomic subtraction would
    // wait for all that `drain` wrote, and double the cost of a packet. It can wipe out the ask of
    // a thread that came meanwhile: see `ring_contended`.
    asks_.store(0, kRelease);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // pairs with the process fence there
    if (is_contended()) [[unlikely]] {
      ring_contended(callback, ask());
    }
  }

  // Becomes the owner for good, unless there is one now. Later rings do nothing until `open`.
  bool try_close() noexcept {
    uint32_t idle = 0;
    // Acquire: pairs with the last owner's release of the same word.
    return asks_.compare_exchange_strong(idle, 1, kAcquire);
  }

  // Shows the GPU's read index to those who read the facade's field directly, and returns it.
  uint64_t show_read_index(uint64_t read) const noexcept {
    raise_read_index(*facade_, read);
    return read;
  }

  // The index of the first packet that is not forwarded. Acquire: pairs with `publish`.
  [[nodiscard]] uint64_t next() const noexcept { return next_.load(kAcquire); }

  // Hints for the service thread, which may be stale by the time it acts on them.
  [[nodiscard]] bool has_owner() const noexcept { return asks_.load(kRelaxed) != 0; }
  [[nodiscard]] bool is_ready(uint64_t index) const noexcept {
    return index < shared(facade_->write_index).load(kRelaxed) &&
           hsa::is_valid(shared(shadow_[index & mask_].first_word).load(kRelaxed));
  }

 private:
  // The GPU starts on a long run of packets after this many, instead of after all.
  static constexpr uint32_t kBatch = 64;
  static constexpr uint32_t kPrefetchSlots = 8;

  // True if the caller is now the owner. Release: the owner's subtraction in `ring_contended`
  // acquires the caller's headers. Acquire: a new owner takes over the last one's state.
  bool ask() noexcept { return asks_.fetch_add(1, kAcquireRelease) == 0; }

  // Acquire: pairs with the store in `ring_contended`, which follows that thread's headers.
  [[nodiscard]] bool is_contended() const noexcept { return contended_.load(kAcquire); }

  // From the first time that two threads ring at once, owners count the asks that they serve.
  [[gnu::noinline]] void ring_contended(OwnersWork auto& callback, bool is_owner) noexcept {
    if (!is_contended()) {
      // The owner may be leaving with a plain store. After the fence, either it is going to see
      // this flag and ask again, or its store is visible and our second ask comes after it.
      contended_.store(true, kRelease);
      process_fence::run();
      is_owner = ask();
    }
    for (uint32_t served = is_owner ? 1 : 0; served != 0;) {
      drain(callback);
      served = asks_.fetch_sub(served, kAcquireRelease) - served;  // pairs with `ask`
    }
  }

  void drain(Drainer auto& drainer) noexcept { drainer.drain(next_); }

  [[gnu::always_inline]] void drain(SubmitCallback auto& callback) noexcept {
    // Acquire: a single producer may write the header first and release the index afterwards.
    const uint64_t reserved = shared(facade_->write_index).load(kAcquire);
    const uint64_t first = next_.load(kRelaxed);  // only the owner writes it
    // The usual doorbell carries one packet, and gets straight-line code.
    if (reserved == first + 1) [[likely]] {
      if (forward<1>(callback, first, reserved) == 1) callback.doorbell_served();
    } else {
      forward_all(callback, first, reserved);
    }
  }

  [[gnu::noinline]] void forward_all(SubmitCallback auto& callback, uint64_t first,
                                     uint64_t reserved) noexcept {
    uint64_t next = first;
    for (uint32_t count = kBatch; count == kBatch && next < reserved; next += count) {
      count = forward<kBatch>(callback, next, reserved);
    }
    if (next != first) callback.doorbell_served();
  }

  // Forwards up to `Most` valid packets from `first` on, and returns how many. `first` is reserved.
  template <uint32_t Most>
  [[gnu::always_inline]] uint32_t forward(SubmitCallback auto& callback, uint64_t first,
                                          uint64_t reserved) noexcept {
    const uint64_t read = show_read_index(real_.read_index());
    const uint64_t end = std::min(reserved, read + mask_ + 1);
    uint32_t first_words[Most];
    uint32_t count = 0;
    for (; count < Most && first + count < end; ++count) {
      if (!copy(callback, first + count, read, first_words[count])) break;
    }
    if (count == 0) return 0;
    callback.commit();
    publish(first, count, first_words);
    return count;
  }

  // If the packet is valid, takes it and writes all but its first word to the real ring.
  [[gnu::always_inline]] bool copy(SubmitCallback auto& callback, uint64_t index, uint64_t read,
                                   uint32_t& first_word) noexcept {
    hsa::Packet& slot = shadow_[index & mask_];
    hsa::Packet& target = real_ring_[index & mask_];
    // Every fence and atomic on the submit path would wait for these lines.
    cpu::prefetch_for_write(&shadow_[(index + kPrefetchSlots) & mask_]);
    cpu::prefetch_for_write(&real_ring_[(index + kPrefetchSlots) & mask_]);
    // Acquire: pairs with the producer's release of the header, which follows the body.
    if (!hsa::is_valid(shared(slot.first_word).load(kAcquire))) return false;
    hsa::Packet packet = slot;
    callback.submit(packet, index, static_cast<uint32_t>(index - read));
    // Release: a producer that polls the header before reusing the slot finds our copy done.
    shared(slot.first_word).store(hsa::kInvalidType, kRelease);
    // Word by word: a load across the middle of a wider store waits for all stores before it.
    for (size_t word = 0; word < std::size(packet.head); ++word) {
      shared(target.head[word]).store(packet.head[word], kRelaxed);
    }
    std::memcpy(target.tail, packet.tail, sizeof packet.tail);
    first_word = packet.first_word;
    return true;
  }

  [[gnu::always_inline]] void publish(uint64_t first, uint32_t count,
                                      const uint32_t* first_words) noexcept {
    // Release: pairs with `next`; whoever sees this knows that the callback is done with these.
    next_.store(first + count, kRelease);
    publish_packets(real_, real_ring_, mask_, first, count, first_words);
  }

  hsa::AmdQueue* facade_ = nullptr;
  hsa::Packet* shadow_ = nullptr;
  hsa::Packet* real_ring_ = nullptr;
  RealQueue real_{};
  uint64_t mask_ = 0;
  // Rings that are not served yet. Whoever raises it from 0 is the owner until it is 0 again.
  alignas(64) std::atomic<uint32_t> asks_{0};
  std::atomic<bool> contended_{false};
  std::atomic<uint64_t> next_{0};
};

}  // namespace rocproxy
