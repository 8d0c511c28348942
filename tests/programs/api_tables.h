// For programs that hand the shim the API tables of a ROCm that is not installed. They need ROCm
// 5.2, which loads only the tools in HSA_TOOLS_LIB, and so leaves the call to them.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "hsa_program.h"

// The shim's own getenv would put it back into HSA_TOOLS_LIB. This one comes before it.
extern "C" [[gnu::used]] inline char* getenv(const char* name) noexcept {
  const size_t length = std::strlen(name);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') {
      return *entry + length + 1;
    }
  }
  return nullptr;
}

namespace program {

struct Table {
  uint32_t major, bytes, step, reserved;
  void* slots[];
};
struct Root {
  uint32_t major, bytes, step, reserved;
  Table *core, *amd;
};

constexpr int kCountedAcquire = 76, kCountedRelease = 77, kBatchCopy = 78, kQueueCreate = 86;

inline hsa_status_t refuse() { return HSA_STATUS_ERROR; }

// The table ends at an unmapped page, so a read or write past its size is a crash.
inline Table* make_table(uint32_t major, uint32_t bytes) {
  auto* pages = static_cast<char*>(
      mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + 4096, 4096, PROT_NONE);
  auto* table = reinterpret_cast<Table*>(pages + 4096 - bytes);
  table->major = major;
  table->bytes = bytes;
  std::fill_n(table->slots, (bytes - sizeof(Table)) / sizeof(void*), (void*)refuse);
  return table;
}

// Starts the runtime without the shim, and with the rival tool, which gives away the real tables.
struct LateShim {
  explicit LateShim(const char* rival_tool) {
    void* shim = dlopen(std::getenv("HSA_TOOLS_LIB"), RTLD_NOW);
    on_load = reinterpret_cast<decltype(on_load)>(dlsym(shim, "OnLoad"));
    setenv("HSA_TOOLS_LIB", rival_tool, 1);
    setenv("RIVAL", "none", 1);
    CHECK(hsa_init());
    core = (*static_cast<Root**>(dlsym(dlopen(rival_tool, RTLD_NOW), "runtime_tables")))->core;
  }

  bool (*on_load)(Root*, uint64_t, uint64_t, void*);
  Table* core;
};

}  // namespace program
