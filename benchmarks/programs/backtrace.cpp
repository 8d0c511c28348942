// The peers of --stacks: a tool that takes a backtrace where HIP reserves a packet's slot, and
// keeps nothing. It uses libunwind if USE_LIBUNWIND is set, and otherwise glibc.
#include <dlfcn.h>
#include <execinfo.h>

#include <cstdio>
#include <cstdlib>

#include "../../hooks/shim/hsa/api.cpp"

namespace hsa = rocproxy::hsa;

using Backtrace = int (*)(void** frames, int most);
Backtrace take_backtrace = backtrace;

// It is loaded privately, because linking it would also replace the program's own unwinder.
Backtrace load_libunwind() {
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::fprintf(stderr, "%s. Install the package libunwind8.\n", dlerror());
    std::exit(1);
  }
  constexpr int kCachePerThread = 2;  // UNW_CACHE_PER_THREAD
  const auto set_caching_policy =
      reinterpret_cast<int (*)(void*, int)>(dlsym(library, "_ULx86_64_set_caching_policy"));
  void* address_space = *static_cast<void**>(dlsym(library, "_ULx86_64_local_addr_space"));
  set_caching_policy(address_space, kCachePerThread);
  return reinterpret_cast<Backtrace>(dlsym(library, "unw_backtrace"));
}

uint64_t reserve(const hsa::Queue* queue, uint64_t count) {
  void* frames[128];
  take_backtrace(frames, 128);
  return hsa::queue_add_write_index_screlease(queue, count);
}

extern "C" bool OnLoad(const hsa::RootTable* root, uint64_t, uint64_t, const char* const*) {
  if (!hsa::adopt_tables(*root)) return false;
  if (std::getenv("USE_LIBUNWIND") != nullptr) take_backtrace = load_libunwind();
  hsa::queue_add_write_index_screlease.hook(reserve);
  return true;
}
