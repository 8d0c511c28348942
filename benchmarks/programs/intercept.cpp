// The peer: a tool that gives every program ROCr's own intercept queue, with a handler that passes
// each packet on and records nothing. It borrows the shim's table access to fit any release.
#include <cstdlib>

#include "../../hooks/shim/hsa/api.cpp"

using namespace rocproxy;

namespace {

void pass_on(const void* packets, uint64_t count, uint64_t, void*,
             void (*write)(const void*, uint64_t)) {
  write(packets, count);
}

hsa::Status create(hsa::Agent agent, uint32_t size, uint32_t type, hsa::QueueErrorCallback callback,
                   void* data, uint32_t private_bytes, uint32_t group_bytes, hsa::Queue** created) {
  const hsa::Status status = hsa::amd_queue_intercept_create(agent, size, type, callback, data,
                                                             private_bytes, group_bytes, created);
  if (status != hsa::kSuccess) return status;
  return hsa::amd_queue_intercept_register(*created, reinterpret_cast<void*>(pass_on), nullptr);
}

}  // namespace

extern "C" bool OnLoad(const hsa::RootTable* root, uint64_t, uint64_t, const char* const*) {
  if (!hsa::adopt_tables(*root)) std::abort();
  hsa::queue_create.hook(create);
  return true;
}
