// Takes the shim's place in HSA_TOOLS_LIB when there are other tools, and is listed both before and
// after them. The shim has to come first, to get beneath their intercept queues, and also last, to
// see the program's own packets. But the runtime loads a library once, and loads all that are in
// HSA_TOOLS_LIB before those that only export a priority.
//
// From ROCm 5.3 the second entry is dropped, and the shim's priority makes it the last tool. ROCm
// 5.2 knows no priorities, but calls this library again for the second entry.
#include <dlfcn.h>

#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

using Load = bool(const void* tables, uint64_t, uint64_t, const char* const*);

void* shim = nullptr;
bool was_called = false;

// The shim is in the folder above this library's.
void* open_shim(int flags) {
  Dl_info self{};
  if (dladdr(&shim, &self) == 0) return nullptr;
  const char* slash = std::strrchr(self.dli_fname, '/');
  const int folder = slash != nullptr ? static_cast<int>(slash + 1 - self.dli_fname) : 0;
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%.*s../librocproxy_shim.so", folder, self.dli_fname);
  return dlopen(path, RTLD_LAZY | flags);
}

template <typename Signature>
Signature* in_shim(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(shim, name));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

bool OnLoad(const void* tables, uint64_t version, uint64_t failed_tools,
            const char* const* their_names) {
  shim = open_shim(RTLD_NOLOAD);
  if (shim != nullptr && !was_called) {
    was_called = true;
    in_shim<void(const void*)>("rocproxy_before_tools")(tables);
    return true;
  }
  // Without LD_PRELOAD the runtime has not seen the shim's priority, so there is no later chance.
  if (shim == nullptr) shim = open_shim(0);
  return shim != nullptr && in_shim<Load>("OnLoad")(tables, version, failed_tools, their_names);
}

void OnUnload() {
  was_called = false;
  if (shim != nullptr) in_shim<void()>("OnUnload")();
}
}
#pragma GCC visibility pop
