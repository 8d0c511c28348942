#include "shmem/backend.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/guest.h"
#include "elf/object.h"
#include "spool/events.h"

namespace rocproxy::shmem::backend {
namespace {

constexpr size_t kLargestBackend = size_t{4} << 20;
// Another thread may allocate before the constructor has begun.
constexpr unsigned kLooks = 2;
constexpr size_t kLongestName = 64;
constexpr std::string_view kPrefix = "N8rocshmem";
constexpr std::string_view kSuffix = "BackendE";

struct Block {
  uintptr_t address = 0;
  unsigned looks_left = 0;
};

struct State {
  Mutex mutex;
  // Enough to reach from the backend to the heap, at which a late library is first noticed.
  std::array<Block, 16> recent{};
  size_t count = 0;
  uintptr_t under_construction = 0;  // it has only its base class so far
  bool is_known = false;
};

constinit State state;

// The RTTI name of the object at `address`, which may have been freed; empty if it has none.
std::string_view class_at(uintptr_t address) {
  const uintptr_t vtable = load_through_kernel(address);
  std::string_view name;
  if (vtable == 0) return name;
  elf::for_each_object([&](const elf::Object& object) {
    const auto pointer = elf::readable<const uintptr_t>(object, vtable - sizeof(void*), 1);
    if (pointer.empty()) return false;
    const auto typeinfo = elf::readable<const uintptr_t>(object, pointer[0], 2);
    if (typeinfo.size() == 2) {
      const auto text = elf::readable<const char>(object, typeinfo[1], kLongestName);
      name = {text.begin(), std::ranges::find(text, '\0')};
    }
    return true;
  });
  return name;
}

void look_at(uintptr_t address) {
  std::string_view name = class_at(address);
  if (!name.starts_with(kPrefix) || !name.ends_with(kSuffix)) {
    if (address == state.under_construction)
      state.under_construction = 0;  // its constructor failed
    return;
  }
  // Of N8rocshmem10IPCBackendE, this leaves IPC.
  name.remove_prefix(name.find_first_not_of("0123456789", kPrefix.size()));
  name.remove_suffix(kSuffix.size());
  state.under_construction = name.empty() ? address : 0;
  state.is_known = !name.empty();
  if (state.is_known) spool::write_fact(spool::FactKey::kShmemBackend, name);
}

}  // namespace

bool note_allocation(void* memory, size_t bytes, bool has_rocshmem) {
  const Lock lock(state.mutex);
  if (!lock) return false;
  if (state.under_construction != 0) look_at(state.under_construction);
  for (Block& block : state.recent) {
    if (!has_rocshmem || state.is_known || block.looks_left == 0) continue;
    --block.looks_left;
    look_at(block.address);
  }
  if (bytes <= kLargestBackend) {
    state.recent[state.count++ % state.recent.size()] = {reinterpret_cast<uintptr_t>(memory),
                                                         kLooks};
  }
  return state.under_construction != 0;
}

void forget() { state = {}; }

}  // namespace rocproxy::shmem::backend
