// Producers that go round the runtime's functions, as IREE and code on the GPU do.
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include "scenes.h"

using namespace program;

namespace {

constexpr int kPackets = 200;

// Reserves and waits on the descriptor's own fields, and rings with `ring_at(index)`.
void send_by_fields(hsa_queue_t* queue, const auto& ring_at) {
  auto* fields = reinterpret_cast<amd_queue_t*>(queue);
  const hsa_signal_t done = make_signal(kPackets);
  for (int packet = 0; packet < kPackets; ++packet) {
    // Relaxed: the header publishes the packet.
    const uint64_t index = __atomic_fetch_add(&fields->write_dispatch_id, 1, __ATOMIC_RELAXED);
    // Acquire: pairs with the consumer's store, after which the slot is free.
    while (index >= __atomic_load_n(&fields->read_dispatch_id, __ATOMIC_ACQUIRE) + queue->size) {
      usleep(20);
    }
    fill(queue, index, numbered(index, done));
    ring_at(index);
  }
  wait_for_zero(done);
  finish(queue);
}

amd_signal_t* doorbell_of(hsa_queue_t* queue) {
  return reinterpret_cast<amd_signal_t*>(queue->doorbell_signal.handle);
}

void ring_hardware(hsa_queue_t* queue, uint64_t index) {
  // Release: pairs with the GPU's read of the doorbell.
  __atomic_store_n(doorbell_of(queue)->hardware_doorbell_ptr, index, __ATOMIC_RELEASE);
}

void index_fields() {
  hsa_queue_t* queue = queue_for("index_fields");
  send_by_fields(queue, [&](uint64_t index) { ring(queue, index); });
}

void hardware_doorbell() {
  hsa_queue_t* queue = queue_for("hardware_doorbell");
  send_by_fields(queue, [&](uint64_t index) { ring_hardware(queue, index); });
}

// Code on the GPU looks at the kind of a signal, and stores the value of an ordinary one.
void doorbell_by_kind() {
  hsa_queue_t* queue = queue_for("doorbell_by_kind");
  send_by_fields(queue, [&](uint64_t index) {
    if (doorbell_of(queue)->kind == AMD_SIGNAL_KIND_USER) {
      __atomic_store_n(&doorbell_of(queue)->value, index, __ATOMIC_RELEASE);  // as above
    } else {
      ring_hardware(queue, index);
    }
  });
}

// The doorbell covers a slot that becomes valid only after the packet before it has run.
void validated_later() {
  hsa_queue_t* queue = queue_for("validated_later");
  const hsa_signal_t first = make_signal();
  const hsa_signal_t second = make_signal();
  reserve(queue, 2);
  fill(queue, 0, numbered(0, first));
  ring(queue, 1);
  wait_for_zero(first);
  fill(queue, 1, numbered(1, second));
  wait_for_zero(second);
  finish(queue);
}

void in_exit_handler() {
  hsa_queue_t* queue = queue_for("in_exit_handler");
  send_by_fields(queue, [&](uint64_t index) { ring_hardware(queue, index); });
}

}  // namespace

int main() {
  std::atexit(in_exit_handler);  // before the runtime starts, so it runs after the tracer's own
  start_scenes();
  index_fields();
  hardware_doorbell();
  doorbell_by_kind();
  validated_later();
}
