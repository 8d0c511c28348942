// For programs that play many scenes in one run, each on a queue of its own.
// tests/shim/scenes.py reads what they print.
#pragma once

#include <unistd.h>

#include <thread>

#include "hsa_program.h"

namespace program {

inline hsa_agent_t gpu;
inline uint64_t kernel;

inline void start_scenes() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // so that a hang shows how far the program got
  gpu = start();
  kernel = kernel_object(load(gpu), gpu);
}

// Prints a name and some numbers as one line.
template <typename... Numbers>
void say(const std::string& name, Numbers... numbers) {
  std::string line = name;
  ((line += " " + std::to_string(static_cast<int64_t>(numbers))), ...);
  std::puts(line.c_str());
}

inline hsa_queue_t* named(const std::string& scene, hsa_queue_t* queue) {
  say("queue:" + scene, queue->id);
  return queue;
}

inline hsa_queue_t* queue_for(const std::string& scene) { return named(scene, make_queue(gpu)); }

// A dispatch that carries `number` at its start, middle and end, so that a torn one shows.
inline hsa_kernel_dispatch_packet_t numbered(uint64_t number, hsa_signal_t done = {}) {
  auto packet = dispatch(kernel, number + 1, done);
  packet.kernarg_address = reinterpret_cast<void*>((number + 1) * 16);
  packet.reserved2 = (number + 1) * 0x9e3779b97f4a7c15;
  return packet;
}

inline uint32_t* slot_of(hsa_queue_t* queue, uint64_t index) {
  return static_cast<uint32_t*>(queue->base_address) + (index & (queue->size - 1)) * 16;
}

// Fills a slot that the caller knows to be free, without any call to the runtime.
template <typename Packet>
void fill(hsa_queue_t* queue, uint64_t index, const Packet& packet) {
  uint32_t words[16];
  std::memcpy(words, &packet, sizeof words);
  uint32_t* slot = slot_of(queue, index);
  std::memcpy(slot + 1, words + 1, sizeof words - sizeof words[0]);
  // Release: pairs with the consumer's acquire of the header, which must then find the body.
  __atomic_store_n(slot, words[0], __ATOMIC_RELEASE);
}

inline uint64_t reserve(hsa_queue_t* queue, uint64_t count) {
  return hsa_queue_add_write_index_relaxed(queue, count);
}

inline void ring(hsa_queue_t* queue, hsa_signal_value_t value) {
  hsa_signal_store_screlease(queue->doorbell_signal, value);
}

inline void wait_for_read_index(hsa_queue_t* queue, uint64_t index) {
  while (hsa_queue_load_read_index_scacquire(queue) < index) usleep(20);
}

// Sends reserved slots with one doorbell and the first header last, as HIP sends a graph.
inline void send_batch(hsa_queue_t* queue, uint64_t first, uint64_t count) {
  for (uint64_t index = first + count; index-- > first;) publish(queue, index, numbered(index));
  ring(queue, first + count - 1);
}

inline void send_each(hsa_queue_t* queue, uint64_t count) {
  while (count-- > 0) send_batch(queue, reserve(queue, 1), 1);
}

// Runs `work(0)` to `work(count - 1)` at once, and waits for all.
inline void on_threads(int count, const auto& work) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < count; ++thread) threads.emplace_back(work, thread);
}

// Vendor format 3, which is newer than the installed headers.
struct ExtendedDispatch {
  uint16_t header = HSA_PACKET_TYPE_VENDOR_SPECIFIC;
  uint8_t format = 3;
  uint8_t dimensions = 3;
  uint16_t workgroup[4] = {16, 4, 2};
  uint32_t clusters_x = 5;
  uint16_t clusters_y = 6;
  uint16_t clusters_z = 7;
  uint8_t cluster_size[4] = {2, 3, 1};
  uint32_t scratch = 0;
  uint32_t lds = 2048;
  uint64_t kernel_object = kernel;
  uint64_t kernarg = 0;
  uint64_t dependency = 0;
  uint64_t completion_signal = 0;
};

}  // namespace program
