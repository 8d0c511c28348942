#include "hsa/api.h"

#include <initializer_list>

namespace rocproxy::hsa {
namespace {

constexpr uint32_t kNewestRootMajor = 3;
constexpr uint32_t kNewestTableMajor = 2;
constexpr uint32_t kCoreBytes = 1016;  // the same 125 slots in every release
constexpr uint32_t kOldestAmdBytes = 400;

// ROCm 5 grew the AMD table in the middle without changing its major version. A table smaller
// than `since_bytes` lacks these slots, and the later ones sit that much lower.
struct Insertion {
  size_t first;
  size_t count;
  uint32_t since_bytes;
};
constexpr Insertion kInsertions[] = {
    {16, 2, 456},  // 5.6: copy engines
    {49, 3, 424},  // 5.5: streaming performance monitors
};

TableVersion* tables[2];

// Where this runtime keeps `slot`; null if it has no such function.
void** locate(Table table, size_t slot) {
  TableVersion& version = *tables[table];
  size_t position = slot;
  for (const Insertion& insertion : kInsertions) {
    const bool lacks_it = table == kAmd && version.bytes < insertion.since_bytes;
    if (!lacks_it || slot < insertion.first) continue;
    if (slot < insertion.first + insertion.count) return nullptr;
    position -= insertion.count;
  }
  if (sizeof version + (position + 1) * sizeof(void*) > version.bytes) return nullptr;
  return reinterpret_cast<void**>(&version + 1) + position;
}

bool is_known(const TableVersion* table, uint32_t newest_major, uint32_t least_bytes) {
  return table != nullptr && table->major >= 1 && table->major <= newest_major &&
         table->bytes >= least_bytes;
}

}  // namespace

void* detail::saved[2][kMaxSlots];
void* detail::unwrapped[2][kMaxSlots];

void detail::patch(Table table, size_t slot, void* replacement) {
  if (saved[table][slot] != nullptr) *locate(table, slot) = replacement;
}

bool adopt_tables(const RootTable& root) {
  if (!is_known(&root.version, kNewestRootMajor, sizeof root) ||
      !is_known(root.core, kNewestTableMajor, kCoreBytes) ||
      !is_known(root.amd, kNewestTableMajor, kOldestAmdBytes)) {
    return false;
  }
  tables[kCore] = root.core;
  tables[kAmd] = root.amd;
  for (const Table table : {kCore, kAmd}) {
    for (size_t slot = 0; slot < kMaxSlots; ++slot) {
      void** entry = locate(table, slot);
      detail::saved[table][slot] = entry != nullptr ? *entry : nullptr;
      detail::unwrapped[table][slot] = detail::saved[table][slot];
    }
  }
  return true;
}

}  // namespace rocproxy::hsa
