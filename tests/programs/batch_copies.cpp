// batch_copies RIVAL_TOOL AMD_BYTES SCENE
//
// No installed runtime has hsa_amd_memory_async_batch_copy. As api_tables.cpp does, this hands the
// shim a newer table on ROCm 5.2. In it, a stand-in makes one small real copy for each operation,
// which waits for the batch's dependencies and lowers the operation's signal.
#include <map>

#include "api_tables.h"
#include "scenes.h"

using namespace program;

namespace {

enum Kind : uint16_t {
  kLinear,
  kBroadcast,
  kSwap,
  kIndirectFrom,
  kIndirectTo,
  kIndirectBoth,
  kRect
};

// Any of the fields from `from` to `bytes` may hold the address of a list.
struct Operation {
  uint16_t version = 1, kind = kLinear, entries = 0, traffic_class = 0;
  hsa_signal_t done = make_signal();
  uint64_t from = 0, from_agent = 0, to_agent = 0, to = 0, bytes = 0, bytes_back = 0;
  uint8_t rest[64] = {};
};

struct Corner {
  hsa_pitched_ptr_t memory;
  hsa_dim3_t offset;
};

struct Place {
  uint64_t memory, agent;
};
Place host, first, second;
Table* amd;

uint64_t at(const void* address) { return reinterpret_cast<uintptr_t>(address); }

Place allocate(hsa_agent_t owner) {
  hsa_amd_memory_pool_t pool{};
  const auto take = [](hsa_amd_memory_pool_t offered, void* found) {
    *static_cast<hsa_amd_memory_pool_t*>(found) = offered;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(owner, take, &pool);
  void* memory = nullptr;
  CHECK(hsa_amd_memory_pool_allocate(pool, 4096, 0, &memory));
  CHECK(hsa_amd_agents_allow_access(1, &gpu, nullptr, memory));
  return {at(memory), owner.handle};
}

hsa_status_t stand_in(const Operation* operations, uint32_t count, uint32_t waits,
                      const hsa_signal_t* awaited) {
  if (operations == nullptr || operations->from == 0) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  for (uint32_t i = 0; i < count; ++i) {
    CHECK(hsa_amd_memory_async_copy((void*)first.memory, gpu, (void*)host.memory, {host.agent}, 64,
                                    waits, awaited, operations[i].done));
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t call(const Operation* operations, uint32_t count, hsa_signal_t awaited = {}) {
  const bool waits = awaited.handle != 0;
  return reinterpret_cast<decltype(&stand_in)>(amd->slots[kBatchCopy])(operations, count, waits,
                                                                       waits ? &awaited : nullptr);
}

void run(const std::vector<Operation>& batch) {
  CHECK(call(batch.data(), batch.size()));
  for (const Operation& operation : batch) wait_for_zero(operation.done);
}

Operation single(uint16_t kind, Place from, Place to, uint64_t bytes, uint64_t bytes_back = 0) {
  Operation made{.kind = kind, .from = from.memory, .from_agent = from.agent};
  made.to_agent = to.agent;
  made.to = to.memory;
  made.bytes = bytes;
  made.bytes_back = bytes_back;
  return made;
}

Operation pair(uint16_t kind, Place from, Place to, uint64_t bytes) {
  Operation made = single(kind, from, to, bytes);
  made.entries = 2;
  return made;
}

void every_kind() {
  const uint64_t sources[] = {first.memory, first.memory + 64};
  const uint64_t targets[] = {host.memory, second.memory};
  const uint64_t owners[] = {host.agent, second.agent};
  const Place from_list{at(sources), first.agent}, to_list{at(targets), at(owners)};
  // The pointers of indirect copies are kept in host memory, whatever they point to.
  const uint64_t slots[] = {host.memory, host.memory + 8};
  const Corner box_from[] = {{{(void*)first.memory}}, {{(void*)first.memory}}};
  const Corner box_to[] = {{{(void*)host.memory}}, {{(void*)second.memory}}};
  const hsa_dim3_t boxes[] = {{4, 5, 6}, {8, 9, 10}};
  const uint64_t sizes[][2] = {{2, 3}, {7, 8}, {12, 13}};
  run({single(kLinear, {host.memory, first.agent}, first, 1),  // HIP names the GPU for both ends
       pair(kLinear, from_list, to_list, at(sizes[0])), pair(kBroadcast, first, to_list, 4),
       single(kSwap, host, first, 6, 5), pair(kSwap, from_list, to_list, at(sizes[1])),
       single(kIndirectFrom, {slots[0], second.agent}, first, 9),
       single(kIndirectTo, host, {slots[0], second.agent}, 10),
       single(kIndirectBoth, {slots[0], first.agent}, {slots[1], second.agent}, 11),
       pair(kIndirectBoth, {at(slots), first.agent}, {at(slots), at(owners)}, at(sizes[2])),
       pair(kRect, {at(box_from), first.agent}, {at(box_to), at(owners)}, at(boxes))});
  say("memory", host.memory, first.memory, second.memory);
}

void shared_signal() {
  std::vector batch{single(kLinear, host, first, 1), single(kLinear, host, first, 2),
                    single(kLinear, host, first, 3)};
  batch[0].done = batch[2].done = make_signal(2);
  run(batch);
}

void unknown() {
  std::vector batch{single(kLinear, host, first, 1), single(99, host, first, 2),
                    single(kLinear, host, first, 3), single(kLinear, host, first, 4),
                    single(kLinear, host, first, 5)};
  batch[3].version = 2;
  run(batch);
}

void refused() {
  const Operation without_lists = pair(kLinear, {}, {}, 0);
  say("status", call(nullptr, 3), call(&without_lists, 1));
}

void stuck() {
  const Operation swap = single(kSwap, host, first, 64, 64);
  run({single(kLinear, host, first, 1)});
  const hsa_signal_t never = make_signal();
  CHECK(call(&swap, 1, never));
  say("signals", swap.done.handle, never.handle);
  std::exit(0);
}

}  // namespace

int main(int, char** argv) {
  const LateShim shim(argv[1]);
  gpu = agents(HSA_DEVICE_TYPE_GPU).at(0);
  host = allocate(agents(HSA_DEVICE_TYPE_CPU).at(0));
  first = allocate(gpu);
  second = allocate(agents(HSA_DEVICE_TYPE_GPU).at(1));

  amd = make_table(2, std::atoi(argv[2]));
  amd->slots[3] = (void*)hsa_amd_profiling_async_copy_enable;
  amd->slots[5] = (void*)hsa_amd_profiling_get_async_copy_time;
  amd->slots[6] = (void*)hsa_amd_profiling_convert_tick_to_system_domain;
  amd->slots[28] = (void*)hsa_amd_pointer_info;
  amd->slots[kBatchCopy] = (void*)stand_in;
  static Root root{3, sizeof root, 0, 0, shim.core, amd};
  shim.on_load(&root, root.major, 0, nullptr);

  const std::map<std::string, void (*)()> scenes = {{"every_kind", every_kind},
                                                    {"shared_signal", shared_signal},
                                                    {"unknown", unknown},
                                                    {"refused", refused},
                                                    {"stuck", stuck}};
  scenes.at(argv[3])();
}
