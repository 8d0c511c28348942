// The peer of --stacks: a tool that calls glibc's backtrace() where HIP reserves a packet's slot,
// and keeps nothing.
#include <execinfo.h>

#include "../../hooks/shim/hsa/api.cpp"

namespace hsa = rocproxy::hsa;

uint64_t reserve(const hsa::Queue* queue, uint64_t count) {
  void* frames[128];
  backtrace(frames, 128);
  return hsa::queue_add_write_index_screlease(queue, count);
}

extern "C" bool OnLoad(const hsa::RootTable* root, uint64_t, uint64_t, const char* const*) {
  if (!hsa::adopt_tables(*root)) return false;
  hsa::queue_add_write_index_screlease.hook(reserve);
  return true;
}
