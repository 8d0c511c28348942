// Every way to move a queue's indices and to ring its doorbell through the runtime.
#include <ctime>

#include "scenes.h"

using namespace program;

namespace {

constexpr void (*kStores[])(hsa_signal_t, hsa_signal_value_t) = {
    hsa_signal_store_relaxed, hsa_signal_store_screlease, hsa_signal_silent_store_relaxed,
    hsa_signal_silent_store_screlease};

void variants() {
  hsa_queue_t* queue = queue_for("variants");
  uint64_t next = 0;
  const auto send = [&] {
    publish(queue, next, numbered(next));
    kStores[next % 4](queue->doorbell_signal, next);
    ++next;
  };
  for (const auto add :
       {hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacquire,
        hsa_queue_add_write_index_screlease, hsa_queue_add_write_index_scacq_screl}) {
    const uint64_t after_none = add(queue, 0);
    say("add", after_none, add(queue, 1));
    send();
  }
  for (const auto swap :
       {hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_scacquire,
        hsa_queue_cas_write_index_screlease, hsa_queue_cas_write_index_scacq_screl}) {
    const uint64_t refused = swap(queue, next + 9, next + 10);
    say("swap", refused, swap(queue, next, next + 1));
    send();
  }
  for (const auto store :
       {hsa_queue_store_write_index_relaxed, hsa_queue_store_write_index_screlease}) {
    store(queue, next + 1);
    say("store", hsa_queue_load_write_index_relaxed(queue),
        hsa_queue_load_write_index_scacquire(queue));
    send();
  }
  finish(queue);
  wait_for_read_index(queue, next + 1);
  say("read", hsa_queue_load_read_index_relaxed(queue), hsa_queue_load_read_index_scacquire(queue));
}

// So many that some share a place with a doorbell in any table of a sensible size.
void other_signals() {
  std::vector<hsa_signal_t> signals(20'000);
  for (hsa_signal_t& signal : signals) CHECK(hsa_signal_create(0, 1, &gpu, &signal));
  hsa_signal_value_t value = 0;
  for (const auto store : kStores) {
    int kept = 0;
    for (const hsa_signal_t signal : signals) {
      store(signal, ++value);
      kept += hsa_signal_load_relaxed(signal) == value;
    }
    say("kept", kept);
  }
}

void second_slot_first() {
  hsa_queue_t* queue = queue_for("second_slot_first");
  const hsa_signal_t done = make_signal(2);
  reserve(queue, 2);
  publish(queue, 1, numbered(1, done));
  ring(queue, 1);
  usleep(20'000);
  say("before_first_slot", hsa_signal_load_scacquire(done),
      hsa_queue_load_read_index_scacquire(queue));
  publish(queue, 0, numbered(0, done));
  ring(queue, 0);
  wait_for_zero(done);
  finish(queue);
}

// All slots are reserved at the start, so a doorbell that was believed would send unwritten ones.
void odd_values() {
  constexpr hsa_signal_value_t kValues[] = {0, 0, 1, 1, 7, 0, 1000, INT64_MAX, -1, 3};
  hsa_queue_t* queue = queue_for("odd_values");
  uint64_t index = reserve(queue, std::size(kValues));
  for (const hsa_signal_value_t value : kValues) {
    ring(queue, value);
    publish(queue, index, numbered(index));
    ring(queue, value);
    ring(queue, value);
    wait_for_read_index(queue, ++index);
  }
  finish(queue);
}

// A barrier holds the GPU while the ring fills, in batches of 1, 2, 4 and so on.
void held() {
  hsa_queue_t* queue = queue_for("held");
  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = make_signal(63);
  submit(queue, barrier({}, gate));
  for (uint64_t count = 1; count < 64; count *= 2) {
    const uint64_t first = reserve(queue, count);
    const uint64_t before = hsa_queue_load_read_index_scacquire(queue);
    for (uint64_t index = first + count; index-- > first;) {
      fill(queue, index, numbered(index, done));
    }
    ring(queue, first + count - 1);
    say("read_around_batch", before, hsa_queue_load_read_index_scacquire(queue));
  }
  usleep(20'000);
  say("while_held", hsa_signal_load_scacquire(done), hsa_queue_load_write_index_scacquire(queue),
      hsa_queue_load_read_index_scacquire(queue));
  hsa_signal_store_screlease(gate, 0);
  wait_for_zero(done);
  wait_for_read_index(queue, 64);
}

int64_t boot_time() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// The pauses grow, so the packets fall at many distances from the tracer's readings of the clock.
void timed() {
  hsa_queue_t* queue = queue_for("timed");
  for (int packet = 0; packet < 40; ++packet) {
    usleep(packet * 50);
    const int64_t before = boot_time();
    send_each(queue, 1);
    say("clock", before, boot_time());
  }
  finish(queue);
}

}  // namespace

int main() {
  start_scenes();
  variants();
  second_slot_first();
  odd_values();
  held();
  timed();
  other_signals();
}
