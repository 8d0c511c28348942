// The two ways in which the shim sees the runtime's API tables before other tools do.
#include <dlfcn.h>

#include <cstring>

#include "base/guest.h"
#include "base/settings.h"
#include "tools/hooks.h"

namespace rocproxy::tools {
namespace {

using RegisterTables = int(const char* library, void* import, uint32_t version, void** tables,
                           uint64_t count, void* id);
constexpr const char* kRegisterTables = "rocprofiler_register_library_api_table";
constexpr int kNoTools = 1;  // rocprofiler-register's answer when it finds no profiler

void hook_if_tracing(const hsa::RootTable& root) {
  const PreserveErrno preserve_errno;
  if (is_tracing()) hook_beneath(root);
}

// The function that the library at `caller` would have reached without the shim.
RegisterTables* real_register_tables(const void* caller) {
  const PreserveErrno preserve_errno;
  void* function = dlsym(RTLD_NEXT, kRegisterTables);
  // A wheel's libraries are loaded privately, and only their own dependencies have it.
  if (Dl_info info{}; function == nullptr && dladdr(caller, &info) != 0) {
    if (void* library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) {
      function = dlsym(library, kRegisterTables);
      dlclose(library);
    }
  }
  return reinterpret_cast<RegisterTables*>(function);
}

}  // namespace
}  // namespace rocproxy::tools

#pragma GCC visibility push(default)
extern "C" {

// For order/order.cpp, which is the first in HSA_TOOLS_LIB.
void rocproxy_before_tools(const rocproxy::hsa::RootTable* root) {
  rocproxy::tools::hook_if_tracing(*root);
}

// ROCm's libraries hand their tables to rocprofiler-sdk through this function of
// rocprofiler-register. The runtime does so before it loads any other tool.
int rocprofiler_register_library_api_table(const char* library, void* import, uint32_t version,
                                           void** tables, uint64_t count, void* id) {
  using namespace rocproxy::tools;
  if (count > 0 && std::strcmp(library, "hsa") == 0) {
    hook_if_tracing(*static_cast<const rocproxy::hsa::RootTable*>(tables[0]));
  }
  RegisterTables* real = real_register_tables(__builtin_return_address(0));
  return real != nullptr ? real(library, import, version, tables, count, id) : kNoTools;
}
}
#pragma GCC visibility pop
