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
#include <span>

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

// Sees a private copy of each packet before the GPU does, always on the owner's thread: one packet
// by `submit`, or any number by `submit_all`, with the index and depth of the first. `commit`
// follows each batch, and `doorbell_served` each ring that carried packets.
template <typename T>
concept SubmitCallback = requires(T callback, hsa::Packet& packet, std::span<hsa::Packet> packets,
                                  uint64_t index, uint32_t depth) {
                           callback.submit(packet, index, depth);
                           callback.submit_all(packets, index, depth);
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

// Writes all of a packet but its first word.
[[gnu::always_inline]] inline void write_body(hsa::Packet& slot,
                                              const hsa::Packet& packet) noexcept {
  // No move crosses the middle of a wider one: such a load would wait for all stores before it.
  slot.head[0] = packet.head[0];
  std::memcpy(&slot.head[1], &packet.head[1], sizeof(uint64_t));
  std::memcpy(slot.tail, packet.tail, sizeof packet.tail);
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
    rings_ = {facade.queue.ring, real_ring, facade.queue.size - 1};
    real_ = real;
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
           hsa::is_valid(shared(rings_.shadow[index & rings_.mask].first_word).load(kRelaxed));
  }

 private:
  struct Rings {
    hsa::Packet* shadow;
    hsa::Packet* real;
    uint64_t mask;
  };

  // The GPU starts on a long run of packets after this many, instead of after all. HIP's graphs
  // come in batches of this size, so each of their doorbells becomes one real one.
  static constexpr uint32_t kBatch = 256;
  static constexpr uint32_t kMostCopies = 16;  // on the caller's stack at one time
  static constexpr uint32_t kPrefetchSlots = 32;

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
      if (forward_one(callback, first)) callback.doorbell_served();
    } else {
      forward_all(callback, first, reserved);
    }
  }

  // False if the packet is not valid yet, or has no room.
  [[gnu::always_inline]] bool forward_one(SubmitCallback auto& callback, uint64_t index) noexcept {
    const uint64_t read = show_read_index(real_.read_index());
    hsa::Packet packet;
    if (index > read + rings_.mask || !take(rings_, index, packet)) return false;
    callback.submit(packet, index, static_cast<uint32_t>(index - read));
    write_body(rings_.real[index & rings_.mask], packet);
    const uint32_t first_word = packet.first_word;
    publish(callback, index, 1, &first_word);
    return true;
  }

  [[gnu::noinline]] void forward_all(SubmitCallback auto& callback, uint64_t first,
                                     uint64_t reserved) noexcept {
    uint64_t next = first;
    for (uint32_t count = kBatch; count == kBatch && next < reserved; next += count) {
      count = forward_batch(callback, next, reserved);
    }
    if (next != first) callback.doorbell_served();
  }

  // Forwards valid packets from `first` on, and returns how many. `first` is reserved.
  uint32_t forward_batch(SubmitCallback auto& callback, uint64_t first,
                         uint64_t reserved) noexcept {
    const uint64_t read = show_read_index(real_.read_index());
    const Rings rings = rings_;  // a copy need not be loaded again after each store
    const uint64_t end = std::min({reserved, read + rings.mask + 1, first + kBatch});
    uint32_t first_words[kBatch];
    uint64_t next = first;
    for (size_t taken = kMostCopies; taken == kMostCopies && next < end;) {
      hsa::Packet packets[kMostCopies];
      const size_t most = std::min<uint64_t>(end - next, kMostCopies);
      for (taken = 0; taken < most && take(rings, next + taken, packets[taken]);) ++taken;
      callback.submit_all(std::span(packets, taken), next, static_cast<uint32_t>(next - read));
      for (const hsa::Packet& packet : std::span(packets, taken)) {
        write_body(rings.real[next & rings.mask], packet);
        first_words[next++ - first] = packet.first_word;
      }
    }
    const auto count = static_cast<uint32_t>(next - first);
    if (count != 0) publish(callback, first, count, first_words);
    return count;
  }

  // If the packet is valid, moves it out of the shadow ring.
  [[gnu::always_inline]] static bool take(const Rings& rings, uint64_t index,
                                          hsa::Packet& packet) noexcept {
    hsa::Packet& slot = rings.shadow[index & rings.mask];
    // Every fence and atomic on the submit path would wait for these lines.
    cpu::prefetch_for_write(&rings.shadow[(index + kPrefetchSlots) & rings.mask]);
    cpu::prefetch_for_write(&rings.real[(index + kPrefetchSlots) & rings.mask]);
    // Acquire: pairs with the producer's release of the header, which follows the body.
    if (!hsa::is_valid(shared(slot.first_word).load(kAcquire))) return false;
    packet = slot;
    // Release: a producer that polls the header before reusing the slot finds our copy done.
    shared(slot.first_word).store(hsa::kInvalidType, kRelease);
    return true;
  }

  [[gnu::always_inline]] void publish(SubmitCallback auto& callback, uint64_t first, uint32_t count,
                                      const uint32_t* first_words) noexcept {
    callback.commit();
    // Release: pairs with `next`; whoever sees this knows that the callback is done with these.
    next_.store(first + count, kRelease);
    publish_packets(real_, rings_.real, rings_.mask, first, count, first_words);
  }

  hsa::AmdQueue* facade_ = nullptr;
  Rings rings_{};
  RealQueue real_{};
  // Rings that are not served yet. Whoever raises it from 0 is the owner until it is 0 again.
  alignas(64) std::atomic<uint32_t> asks_{0};
  std::atomic<bool> contended_{false};
  std::atomic<uint64_t> next_{0};
};

}  // namespace rocproxy
