// Rings of 64 slots that are full, wrap, and are shared.
#include <latch>

#include "scenes.h"

using namespace program;

namespace {

void bursts() {
  for (const int count : {63, 64, 640}) {
    hsa_queue_t* queue = queue_for("burst_" + std::to_string(count));
    send_each(queue, count);
    finish(queue);
  }
}

// 63 and 64 have no common factor, so 64 batches start at 64 different slots.
void every_offset() {
  hsa_queue_t* queue = queue_for("every_offset");
  for (int batch = 0; batch < 64; ++batch) send_batch(queue, reserve(queue, 63), 63);
  finish(queue);
}

void three_laps() {
  hsa_queue_t* queue = queue_for("three_laps");
  send_each(queue, 5);
  const uint64_t first = reserve(queue, 3 * 64);
  for (uint64_t sent = 0; sent < 3 * 64; sent += 24) send_batch(queue, first + sent, 24);
  finish(queue);
}

// All threads hold their reservations before any of them publishes.
void laps_on_threads() {
  constexpr int kThreads = 6;
  constexpr uint64_t kCount = 160;
  hsa_queue_t* queue = queue_for("laps_on_threads");
  for (int round = 0; round < 2; ++round) {
    std::latch reserved(kThreads);
    on_threads(kThreads, [&](int) {
      const uint64_t first = reserve(queue, kCount);
      say("reserved", first, kCount, gettid());
      reserved.arrive_and_wait();
      for (uint64_t sent = 0; sent < kCount; sent += 16) {
        wait_for_read_index(queue, std::max<uint64_t>(first + sent + 16, 64) - 64);
        send_batch(queue, first + sent, 16);
      }
    });
  }
  finish(queue);
}

void refill_by_index() {
  hsa_queue_t* queue = queue_for("refill_by_index");
  send_each(queue, 2000);
  finish(queue);
}

// The header of a slot turns invalid before the read index passes it.
void refill_by_header() {
  hsa_queue_t* queue = queue_for("refill_by_header");
  for (int packet = 0; packet < 2000; ++packet) {
    const uint64_t index = reserve(queue, 1);
    // Acquire: pairs with the consumer's store of the header, after it has read the packet.
    while ((__atomic_load_n(slot_of(queue, index), __ATOMIC_ACQUIRE) & 0xff) !=
           HSA_PACKET_TYPE_INVALID) {
      sched_yield();
    }
    fill(queue, index, numbered(index));
    ring(queue, index);
  }
  finish(queue);
}

// Each slot changes its type on every lap, since 3 does not divide 64. A header that came before
// its format byte or its body would meet those of the last lap.
void changing_types() {
  hsa_queue_t* queue = queue_for("changing_types");
  for (uint64_t index = 0; index < 1500; index += 3) {
    submit(queue, numbered(index));
    submit(queue, ExtendedDispatch{.kernarg = (index + 2) * 16});
    // Vendor format 2: a barrier on the value of no signal.
    const uint64_t barrier_value[8] = {2 << 16, 0, index + 3};
    submit(queue, barrier_value);
  }
  finish(queue);
}

void sleeper() {
  hsa_queue_t* queue = queue_for("sleeper");
  on_threads(8, [&](int thread) {
    for (int packet = 0; packet < (thread == 0 ? 10 : 100); ++packet) {
      const uint64_t index = reserve(queue, 1);
      if (thread == 0) {
        usleep(2000);
        say("slept", index, hsa_queue_load_read_index_scacquire(queue));
      }
      wait_for_read_index(queue, std::max<uint64_t>(index, 63) - 63);
      send_batch(queue, index, 1);
    }
  });
  finish(queue);
}

}  // namespace

int main() {
  start_scenes();
  bursts();
  every_offset();
  three_laps();
  laps_on_threads();
  refill_by_index();
  refill_by_header();
  changing_types();
  sleeper();
}
