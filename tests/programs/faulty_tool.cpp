// An HSA tool that sits beneath the shim and does the wrong that FAULT names. It spares a process
// without the shim, unless the fault is one at start-up.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "../../hooks/shim/hsa/api.cpp"

using namespace rocproxy;

namespace {

// The scene "ordering" has the third queue and never fills it, so the runtime's own handling of a
// full intercept queue plays no part.
constexpr int kVictimQueue = 3;
constexpr uint64_t kUnchained = 3;
constexpr uint64_t kChained = 20;
std::string_view fault;

void mistreat(const void* packets, uint64_t count, uint64_t first, void* /*unused*/,
              void (*write)(const void*, uint64_t)) {
  static hsa::Packet delayed;
  std::vector<hsa::Packet> passed;
  for (uint64_t index = first; index < first + count; ++index) {
    hsa::Packet packet = static_cast<const hsa::Packet*>(packets)[index - first];
    if (index == kChained && fault == "crash") std::abort();
    // A barrier without its signals does nothing, and keeps the indices in step.
    if (index == kUnchained && fault == "drop") std::memset(packet.tail, 0, sizeof packet.tail);
    if (fault == "rush") packet.head[1] = packet.head[2] = 0;  // its first dependency
    if (index == kChained && fault == "swap") {
      delayed = packet;
      continue;
    }
    passed.push_back(packet);
    if (index == kChained + 1 && fault == "swap") passed.push_back(delayed);
  }
  // All in one call: ROCm 5.2 crashes at a second.
  if (!passed.empty()) write(passed.data(), passed.size());
}

hsa::Status create(hsa::Agent agent, uint32_t size, uint32_t type, hsa::QueueErrorCallback callback,
                   void* data, uint32_t private_bytes, uint32_t group_bytes, hsa::Queue** created) {
  static int queues = 0;
  if (++queues != kVictimQueue) {
    return hsa::queue_create(agent, size, type, callback, data, private_bytes, group_bytes,
                             created);
  }
  const hsa::Status status = hsa::amd_queue_intercept_create(agent, size, type, callback, data,
                                                             private_bytes, group_bytes, created);
  if (status != hsa::kSuccess) return status;
  return hsa::amd_queue_intercept_register(*created, reinterpret_cast<void*>(mistreat), nullptr);
}

}  // namespace

extern "C" bool OnLoad(const hsa::RootTable* root, uint64_t, uint64_t, const char* const*) {
  fault = std::getenv("FAULT");
  std::fprintf(stderr, "faulty tool: %s\n", fault.data());
  if (fault == "exit at start") _exit(0);
  while (fault == "hang at start") pause();
  if (std::getenv("ROCPROXY_SPOOL") == nullptr) return true;
  if (!hsa::adopt_tables(*root)) std::abort();
  hsa::queue_create.hook(create);
  return true;
}
