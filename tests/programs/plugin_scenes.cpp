// Scenes for wrap_plugin.cpp, on a queue whose real ring is larger and on one whose ring cannot be.

#include <hsa/amd_hsa_queue.h>

#include <atomic>
#include <cerrno>

#include "scenes.h"

using namespace program;

namespace {

// Prints how often the read index fell or passed the write index, or the plugin's errno showed.
void flood(const std::string& scene, hsa_queue_t* queue) {
  std::atomic<int> faults{0};
  on_threads(4, [&](int) {
    uint64_t last = 0;
    for (int sent = 0; sent < 150; ++sent) {
      const uint64_t index = reserve(queue, 1);
      publish(queue, index, numbered(index));
      errno = 0;
      ring(queue, index);
      faults += errno == EDOM;
      const uint64_t read = hsa_queue_load_read_index_scacquire(queue);
      faults += read < last || read > hsa_queue_load_write_index_scacquire(queue);
      last = read;
    }
  });
  say("faults:" + scene, faults.load());
}

// Fills the ring behind a closed barrier, and prints how far the read index has passed that. Then
// all must drain with no doorbell, and show in the field with no call.
void hold(const std::string& scene, hsa_queue_t* queue) {
  const hsa_signal_t gate = make_signal();
  const uint64_t held = submit(queue, barrier({}, gate));
  wait_for_read_index(queue, held);
  send_each(queue, queue->size - 1);
  say("passed:" + scene, hsa_queue_load_read_index_scacquire(queue) - held);
  hsa_signal_store_screlease(gate, 0);
  const volatile uint64_t* read = &reinterpret_cast<amd_queue_t*>(queue)->read_dispatch_id;
  while (__atomic_load_n(read, __ATOMIC_ACQUIRE) < held + queue->size) usleep(50);
}

// The plugin answers each of these with a packet and a doorbell of its own.
void echo(hsa_queue_t* queue) {
  auto packet = dispatch(kernel);
  packet.workgroup_size_x = 32;
  for (int sent = 0; sent < 10; ++sent) wait_for_read_index(queue, submit(queue, packet) + 2);
}

void play(const std::string& scene, uint32_t size, hsa_queue_type32_t type) {
  hsa_queue_t* queue = nullptr;
  CHECK(hsa_queue_create(gpu, size, type, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  say("size:" + scene, named(scene, queue)->size);
  flood(scene, queue);
  if (scene != "largest") hold(scene, queue);
  echo(queue);
  finish(queue);
  wait_for_read_index(queue, hsa_queue_load_write_index_scacquire(queue));
  if (scene == "roomy") CHECK(hsa_queue_destroy(queue));
}

}  // namespace

int main() {
  start_scenes();
  play("tight", 64, HSA_QUEUE_TYPE_COOPERATIVE);
  play("largest", 131072, HSA_QUEUE_TYPE_MULTI);
  play("roomy", 64, HSA_QUEUE_TYPE_MULTI);
}
