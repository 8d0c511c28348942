// harness PRODUCERS ROUNDS: the real Forwarder and Reservations between producer threads and a
// consumer thread. All of it is instrumented, so ThreadSanitizer sees every ordering. The harness
// adds only those that HSA promises: any more would hide one that the forwarder lacks.
#include <sched.h>

#include <array>
#include <cstdio>
#include <thread>
#include <vector>

#include "base/clock.cpp"
#include "base/process_fence.cpp"
#include "queue/forwarder.h"
#include "queue/reservations.cpp"

using namespace rocproxy;

// Nothing pauses here, so the rest of the markers need not be linked.
uint32_t markers::why_unrecorded(uint32_t /*tid*/) noexcept { return 0; }

namespace {

constexpr uint32_t kSlots = 8;
// How many packets a producer reserves at once. The longest laps the table of reservations.
constexpr std::array<uint32_t, 8> kRuns{1, 1, 1, 3, 1, 5 * kSlots, 1, 1};
constexpr uint32_t kPacketsEach = 49;

void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::_Exit(1);
}

hsa::Packet packet_for(uint64_t index, uint32_t producer) {
  hsa::Packet packet{static_cast<uint32_t>(index << 16 | 2), {producer, producer, producer}, {}};
  std::ranges::fill(packet.tail, index);
  return packet;
}

bool is_intact(const hsa::Packet& packet, uint64_t index) {
  const hsa::Packet expected = packet_for(index, packet.head[0]);
  return std::memcmp(&packet, &expected, sizeof packet) == 0;
}

struct Gpu {
  std::vector<hsa::Packet> ring{kSlots, {hsa::kInvalidType, {}, {}}};
  std::atomic<uint64_t> read{0};
  // Relaxed, both: the consumer has only the header to order it.
  std::atomic<uint64_t> written{0};
  std::atomic<uint64_t> rung{0};
};

struct GpuQueue {
  Gpu* gpu;
  uint64_t read_index() const { return gpu->read.load(kAcquire); }  // pairs with `consume`
  void set_write_index(uint64_t index) const { gpu->written.store(index, kRelaxed); }
  void ring(uint64_t index) const {
    require(gpu->rung.exchange(index + 1, kRelaxed) <= index, "the doorbell only rises");
  }
};

// Its plain fields race unless each owner is ordered after the last.
struct Callback {
  Reservations reservations;
  uint64_t submitted = 0;
  std::atomic<uint64_t> committed{0};  // relaxed: reaches the consumer with the header

  void submit(const hsa::Packet& packet, uint64_t index, uint32_t depth) {
    require(index == submitted++ && is_intact(packet, index), "packets go once each, in order");
    require(depth < kSlots, "the real ring has room");
    require(reservations.find(index).tid == packet.head[0], "a packet keeps its producer");
    if (index % 16 == 0) sched_yield();  // lets others ring meanwhile, even on one core
  }
  void submit_all(std::span<const hsa::Packet> packets, uint64_t first, uint32_t depth) {
    for (const hsa::Packet& packet : packets) submit(packet, first++, depth++);
  }
  void commit() { committed.store(submitted, kRelaxed); }
  void doorbell_served() {}
};

class Round {
 public:
  explicit Round(uint32_t producers) : producers_(producers), total_(producers * kPacketsEach) {
    facade_.queue.ring = shadow_.data();
    facade_.queue.size = kSlots;
    require(callback_.reservations.open(kSlots), "there is memory");
    forwarder_.open(facade_, gpu_.ring.data(), GpuQueue{&gpu_});
  }

  // Returns how many packets were forwarded. No service thread helps.
  uint64_t run() {
    const std::jthread consumer([this] { consume(); });
    std::vector<std::jthread> threads;
    for (uint32_t id = 1; id <= producers_; ++id) threads.emplace_back([=, this] { produce(id); });
    threads.clear();
    require(gpu_.rung.load(kRelaxed) == total_, "no doorbell is lost");
    require(forwarder_.try_close(), "the last owner left");
    callback_.reservations.close();
    return callback_.submitted;
  }

 private:
  void produce(uint32_t id) {
    for (const uint32_t count : kRuns) {
      const uint64_t first = shared(facade_.write_index).fetch_add(count, kRelaxed);
      callback_.reservations.note(first, count, {0, id, 0}, forwarder_.next());
      for (uint64_t index = first; index < first + count; ++index) {
        wait_for_room(index);
        fill(shadow_[index % kSlots], packet_for(index, id));
        if (index % 4 == 3 || index + 1 == first + count) forwarder_.ring(callback_);
      }
    }
  }

  void wait_for_room(uint64_t index) {
    while (index >= forwarder_.show_read_index(GpuQueue{&gpu_}.read_index()) + kSlots) {
      sched_yield();
    }
  }

  static void fill(hsa::Packet& slot, const hsa::Packet& packet) {
    require(!hsa::is_valid(shared(slot.first_word).load(kRelaxed)), "a free slot is invalid");
    std::memcpy(slot.head, packet.head, sizeof packet.head);
    std::memcpy(slot.tail, packet.tail, sizeof packet.tail);
    shared(slot.first_word).store(packet.first_word, kRelease);  // pairs with Forwarder::take
  }

  // Never looks at the doorbell, and moves the read index in jumps.
  void consume() {
    for (uint64_t index = 0; index < total_; ++index) {
      hsa::Packet& slot = gpu_.ring[index % kSlots];
      // Acquire: pairs with Forwarder::publish.
      while (!hsa::is_valid(shared(slot.first_word).load(kAcquire))) {
        gpu_.read.store(index, kRelease);  // pairs with GpuQueue::read_index
        sched_yield();
      }
      require(is_intact(slot, index), "the GPU gets each packet whole");
      require(index < gpu_.written.load(kRelaxed), "the write index covers the packet");
      require(index < callback_.committed.load(kRelaxed), "the record comes first");
      shared(slot.first_word).store(hsa::kInvalidType, kRelaxed);
    }
  }

  uint32_t producers_;
  uint64_t total_;
  std::vector<hsa::Packet> shadow_{kSlots, {hsa::kInvalidType, {}, {}}};
  hsa::AmdQueue facade_{};
  Gpu gpu_;
  Callback callback_;
  Forwarder<GpuQueue> forwarder_;
};

}  // namespace

// A queue turns contended only once, so there are many short rounds.
int main(int, char** argv) {
  uint64_t forwarded = 0;
  for (int round = std::atoi(argv[2]); round > 0; --round) {
    forwarded += Round(std::atoi(argv[1])).run();
  }
  std::printf("%lu\n", forwarded);
}
