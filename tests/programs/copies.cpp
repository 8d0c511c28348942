// Makes each sort of asynchronous copy on two GPUs, and prints the status of each.
#include "scenes.h"

using namespace program;

namespace {

constexpr size_t kBytes = 1 << 16;

void* allocate(hsa_agent_t owner, const std::vector<hsa_agent_t>& users) {
  hsa_amd_memory_pool_t first{};
  const auto take = [](hsa_amd_memory_pool_t pool, void* found) {
    *static_cast<hsa_amd_memory_pool_t*>(found) = pool;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(owner, take, &first);
  void* memory = nullptr;
  CHECK(hsa_amd_memory_pool_allocate(first, kBytes, 0, &memory));
  CHECK(hsa_amd_agents_allow_access(users.size(), users.data(), nullptr, memory));
  return memory;
}

struct Place {
  void* memory;
  hsa_agent_t agent;
};

void copy(const std::string& name, Place to, Place from, size_t bytes,
          const std::vector<hsa_signal_t>& awaited = {}) {
  const hsa_signal_t done = make_signal();
  const hsa_status_t status =
      hsa_amd_memory_async_copy(to.memory, to.agent, from.memory, from.agent, bytes, awaited.size(),
                                awaited.empty() ? nullptr : awaited.data(), done);
  if (status == HSA_STATUS_SUCCESS && bytes != 0) wait_for_zero(done);
  say(name, status, reinterpret_cast<uintptr_t>(to.memory),
      reinterpret_cast<uintptr_t>(from.memory), done.handle);
}

// Three rows of 64 bytes in each of two slices.
void copy_box(const std::string& name, void* to, void* from, hsa_amd_copy_direction_t direction,
              size_t pitch = 256) {
  const hsa_pitched_ptr_t destination{to, pitch, 4 * pitch};
  const hsa_pitched_ptr_t source{from, 128, 512};
  const hsa_dim3_t origin{};
  const hsa_dim3_t box{64, 3, 2};
  const hsa_signal_t done = make_signal();
  const hsa_status_t status = hsa_amd_memory_async_copy_rect(
      &destination, &origin, &source, &origin, &box, gpu, direction, 0, nullptr, done);
  if (status == HSA_STATUS_SUCCESS) wait_for_zero(done);
  say(name, status, reinterpret_cast<uintptr_t>(to), reinterpret_cast<uintptr_t>(from),
      done.handle);
}

}  // namespace

int main() {
  start_scenes();
  const auto gpus = agents(HSA_DEVICE_TYPE_GPU);
  const auto place = [&](hsa_agent_t agent) { return Place{allocate(agent, gpus), agent}; };
  const hsa_agent_t cpu = agents(HSA_DEVICE_TYPE_CPU).at(0);
  const Place host = place(cpu);
  const Place first = place(gpu);
  const Place second = place(gpus.at(1));

  copy("upload", first, host, 100);
  copy("download", host, second, 200);
  copy("within", place(gpu), first, 300);
  copy("across", second, first, 400);
  copy("on_host", place(cpu), host, 500);
  copy("refused", {nullptr, gpu}, host, 600);
  copy("empty", first, host, 0);
  copy_box("box_up", first.memory, host.memory, hsaHostToDevice);
  copy_box("box_down", host.memory, first.memory, hsaDeviceToHost);
  copy_box("box_refused", first.memory, host.memory, hsaHostToDevice, 67);
  const std::vector<hsa_signal_t> awaited{make_signal(0), make_signal(0)};
  copy("waiting", first, host, 700, awaited);
  say("awaited", awaited[0].handle, awaited[1].handle);
}
