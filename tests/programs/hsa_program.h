// What target programs need to use HSA directly. Any failure ends the program with status 1.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sched.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#define CHECK(call) program::check((call), #call)

namespace program {

inline void check(hsa_status_t status, const char* call) {
  if (status == HSA_STATUS_SUCCESS) return;
  std::fprintf(stderr, "%s failed with status %#x\n", call, status);
  std::exit(1);
}

inline std::vector<hsa_agent_t> agents(hsa_device_type_t wanted) {
  std::vector<hsa_agent_t> found;
  const auto collect = [](hsa_agent_t agent, void* list) {
    static_cast<std::vector<hsa_agent_t>*>(list)->push_back(agent);
    return HSA_STATUS_SUCCESS;
  };
  CHECK(hsa_iterate_agents(collect, &found));
  std::erase_if(found, [wanted](hsa_agent_t agent) {
    hsa_device_type_t type{};
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    return type != wanted;
  });
  return found;
}

// Starts the runtime and returns the first GPU.
inline hsa_agent_t start() {
  CHECK(hsa_init());
  return agents(HSA_DEVICE_TYPE_GPU).at(0);
}

// Loads a code object; by default the one built from kernels.cl.
inline hsa_executable_t load(hsa_agent_t gpu, const char* path = KERNELS_PATH) {
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  CHECK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY | O_CLOEXEC), &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                  nullptr, &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  CHECK(hsa_executable_freeze(executable, nullptr));
  return executable;
}

inline uint64_t kernel_object(hsa_executable_t executable, hsa_agent_t gpu,
                              const std::string& name = "touch") {
  hsa_executable_symbol_t symbol{};
  uint64_t object = 0;
  CHECK(hsa_executable_get_symbol_by_name(executable, (name + ".kd").c_str(), &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object));
  return object;
}

inline hsa_queue_t* make_queue(hsa_agent_t gpu, uint32_t size = 64) {
  // ROCm 6 adds each new queue to a vector without a lock, and corrupts its own heap.
  static const bool takes_turns = dlsym(RTLD_DEFAULT, "hsa_amd_vmem_map") != nullptr;
  static std::mutex turn;
  std::unique_lock lock(turn, std::defer_lock);
  if (takes_turns) lock.lock();
  hsa_queue_t* queue = nullptr;
  CHECK(hsa_queue_create(gpu, size, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX,
                         &queue));
  return queue;
}

inline hsa_signal_t make_signal(hsa_signal_value_t value = 1) {
  hsa_signal_t signal{};
  CHECK(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

inline void wait_for_zero(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
}

// A one-dimensional dispatch in workgroups of 64.
inline hsa_kernel_dispatch_packet_t dispatch(uint64_t kernel, uint32_t grid = 64,
                                             hsa_signal_t done = {}) {
  hsa_kernel_dispatch_packet_t packet{};
  packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
  packet.setup = 1;
  packet.workgroup_size_x = 64;
  packet.workgroup_size_y = packet.workgroup_size_z = 1;
  packet.grid_size_x = grid;
  packet.grid_size_y = packet.grid_size_z = 1;
  packet.kernel_object = kernel;
  packet.completion_signal = done;
  return packet;
}

// A barrier that waits for all earlier packets, and for `dependency` to be zero.
inline hsa_barrier_and_packet_t barrier(hsa_signal_t done = {}, hsa_signal_t dependency = {}) {
  hsa_barrier_and_packet_t packet{};
  packet.header = HSA_PACKET_TYPE_BARRIER_AND | 1U << HSA_PACKET_HEADER_BARRIER;
  packet.dep_signal[0] = dependency;
  packet.completion_signal = done;
  return packet;
}

// Waits until the reserved slot `index` is free, then fills it. Rings no doorbell.
template <typename Packet>
void publish(hsa_queue_t* queue, uint64_t index, const Packet& packet) {
  static_assert(sizeof packet == 64);
  while (index >= hsa_queue_load_read_index_scacquire(queue) + queue->size) sched_yield();
  uint32_t words[16];
  std::memcpy(words, &packet, sizeof words);
  uint32_t* slot = static_cast<uint32_t*>(queue->base_address) + (index & (queue->size - 1)) * 16;
  std::memcpy(slot + 1, words + 1, sizeof words - sizeof words[0]);
  // Release: pairs with the consumer's acquire of the header, which must then find the body.
  __atomic_store_n(slot, words[0], __ATOMIC_RELEASE);
}

// Reserves a slot, fills it and rings the doorbell. Returns the packet's index.
template <typename Packet>
uint64_t submit(hsa_queue_t* queue, const Packet& packet) {
  const uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
  publish(queue, index, packet);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
  return index;
}

// Submits one barrier and waits for it.
inline void finish(hsa_queue_t* queue) {
  const hsa_signal_t done = make_signal();
  submit(queue, barrier(done));
  wait_for_zero(done);
  CHECK(hsa_signal_destroy(done));
}

}  // namespace program
