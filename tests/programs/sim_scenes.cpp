// Small uses of the simulated GPU through HSA. The first argument names one.
#include <sys/wait.h>
#include <unistd.h>

#include <barrier>
#include <cassert>
#include <csignal>
#include <map>
#include <stdexcept>
#include <thread>

#include "hsa_program.h"

using namespace program;

namespace {

hsa_agent_t gpu;
char** arguments;

long number(int position) { return std::strtol(arguments[position], nullptr, 0); }

// Dispatch number i has a grid of i + 1.
void send(long count) {
  const uint64_t kernel = kernel_object(load(gpu), gpu);
  hsa_queue_t* queue = make_queue(gpu);
  for (long i = 0; i < count; ++i) submit(queue, dispatch(kernel, i + 1));
  finish(queue);
}

void list_gpus() {
  for (const hsa_agent_t agent : agents(HSA_DEVICE_TYPE_GPU)) {
    char name[64];
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name));
    std::puts(name);
    finish(make_queue(agent));
  }
}

void race_to_create() {
  std::barrier ready(8);
  std::vector<std::jthread> threads;
  while (threads.size() < 8) {
    threads.emplace_back([&] {
      ready.arrive_and_wait();
      make_queue(gpu, 128);
    });
  }
}

void killed() {
  send(number(2));
  raise(SIGKILL);
}

void forks() {
  send(1);
  if (fork() == 0) {
    execl(arguments[0], arguments[0], "send", "2", nullptr);
    _exit(1);
  }
  wait(nullptr);
  if (fork() == 0) _exit(0);
  wait(nullptr);
  send(3);
  execl(arguments[0], arguments[0], "send", "4", nullptr);
}

void restarts() {
  CHECK(hsa_shut_down());
  const pid_t child = fork();
  gpu = start();
  if (child != 0) wait(nullptr);
  send(child == 0 ? 1 : 2);
}

void settings() {
  hsa_queue_t* queue = make_queue(gpu, 256);
  const uint32_t mask = 0b1010;
  CHECK(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_LOW));
  CHECK(hsa_amd_queue_cu_set_mask(queue, 32, &mask));
  finish(queue);
  std::printf("%lu\n", reinterpret_cast<uintptr_t>(queue->base_address));
}

// Prints the GPU's compute units and GiB, and whether ROCr's own kernels filled and copied rightly.
void size() {
  uint32_t units = 0;
  CHECK(hsa_agent_get_info(gpu, hsa_agent_info_t(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT), &units));
  hsa_amd_memory_pool_t vram{};
  const auto first = [](hsa_amd_memory_pool_t pool, void* found) {
    *static_cast<hsa_amd_memory_pool_t*>(found) = pool;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(gpu, first, &vram);
  size_t bytes = 0;
  CHECK(hsa_amd_memory_pool_get_info(vram, HSA_AMD_MEMORY_POOL_INFO_SIZE, &bytes));

  uint32_t* words = nullptr;
  CHECK(hsa_amd_memory_pool_allocate(vram, bytes / 2, 0, reinterpret_cast<void**>(&words)));
  CHECK(hsa_amd_memory_fill(words, 7, 1000));
  CHECK(hsa_memory_copy(words + 2000, words, 4004));
  uint32_t ends[2] = {};
  CHECK(hsa_memory_copy(ends, words + 2999, sizeof ends));
  std::printf("%u %zu %d\n", units, bytes >> 30, ends[0] == 7 && ends[1] == 0);

  // The first and the last compute unit.
  std::vector<uint32_t> mask((units + 31) / 32);
  mask.front() = 1;
  mask.back() |= 1U << (units - 1) % 32;
  hsa_queue_t* queue = make_queue(gpu, 256);
  CHECK(hsa_amd_queue_cu_set_mask(queue, 32 * mask.size(), mask.data()));
  finish(queue);
}

// Fails as a test does that has found a wrong result.
void fails(const std::string& how) {
  if (how != "early") send(1);
  assert(how != "assert");
  if (how == "throw") throw std::runtime_error("a wrong result");
  std::exit(how == "not" ? 0 : 3);
}

// Prints the signal of a packet while it is held back, and again once it is let go.
void holds() {
  hsa_queue_t* waiting = make_queue(gpu);
  hsa_queue_t* other = make_queue(gpu);
  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = make_signal();
  const auto show = [&] {
    finish(other);
    finish(other);  // so the other queue has had a whole round
    std::printf("%ld\n", hsa_signal_load_scacquire(done));
  };
  publish(waiting, hsa_queue_add_write_index_screlease(waiting, 1), barrier(done));
  show();  // no doorbell yet
  hsa_signal_store_screlease(waiting->doorbell_signal, 0);
  wait_for_zero(done);
  hsa_signal_store_screlease(done, 1);
  submit(waiting, barrier(done, gate));
  show();
  submit(other, barrier(gate));
  wait_for_zero(done);
  show();
}

// Prints the host's time, a dispatch's start and end, and the host's time again.
void times() {
  const uint64_t kernel = kernel_object(load(gpu), gpu);
  hsa_queue_t* queue = make_queue(gpu);
  const hsa_signal_t done = make_signal();
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  uint64_t before = 0;
  uint64_t after = 0;
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &before));
  submit(queue, dispatch(kernel, 64, done));
  wait_for_zero(done);
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &after));
  hsa_amd_profiling_dispatch_time_t time{};
  CHECK(hsa_amd_profiling_get_dispatch_time(gpu, done, &time));
  std::printf("%lu %lu %lu %lu\n", before, time.start, time.end, after);
}

// Overwrites a field (offset, value, size) of a good dispatch, on two queues, and prints the
// errors.
void spoils() {
  const hsa_signal_t failed = make_signal();
  const auto on_error = [](hsa_status_t status, hsa_queue_t*, void* signal) {
    std::printf("%#x\n", status);
    hsa_signal_store_screlease(*static_cast<const hsa_signal_t*>(signal), 0);
  };
  auto packet = dispatch(kernel_object(load(gpu), gpu));
  const uint64_t value = number(3);
  std::memcpy(reinterpret_cast<char*>(&packet) + number(2), &value, number(4));
  for (int i = 0; i < 2; ++i) {
    hsa_queue_t* queue = nullptr;
    CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, on_error,
                           const_cast<hsa_signal_t*>(&failed), 0, 0, &queue));
    hsa_signal_store_screlease(failed, 1);
    submit(queue, packet);
    wait_for_zero(failed);
  }
}

void faults() {
  const auto on_event = [](const hsa_amd_event_t* event, void*) {
    std::printf("%#lx %u %d\n", event->memory_fault.virtual_address,
                event->memory_fault.fault_reason_mask,
                event->memory_fault.agent.handle == gpu.handle);
    std::fflush(stdout);
    return HSA_STATUS_ERROR;  // not handled, so the runtime goes on to report it
  };
  gpu = agents(HSA_DEVICE_TYPE_GPU).back();
  CHECK(hsa_amd_register_system_event_handler(on_event, nullptr));
  hsa_queue_t* queue = make_queue(gpu);
  submit(queue, dispatch(0x12345678));
  finish(queue);
}

}  // namespace

int main(int, char** argv) {
  const std::map<std::string, void (*)()> scenes = {
      {"gpus", list_gpus},
      {"send", [] { send(number(2)); }},
      {"killed", killed},
      {"forks", forks},
      {"restarts", restarts},
      {"settings", settings},
      {"holds", holds},
      {"times", times},
      {"spoils", spoils},
      {"faults", faults},
      {"race", race_to_create},
      {"size", size},
      {"fails", [] { fails(arguments[2]); }},
  };
  arguments = argv;
  gpu = start();
  scenes.at(argv[1])();
}
