// Finds rocSHMEM, and decides whether to tap it. Nothing of the program changes before step 2.
//
//   1. An object that imports HIP's allocators and has rocSHMEM's names among its constants holds
//      rocSHMEM. Objects are examined when the runtime starts, and new ones at an allocation.
//   2. At a fine-grained allocation with the size of whole rings, the transport's vtable is looked
//      up by its RTTI. If its length is a known one, the slot of initTransport is taken.
//   3. If initTransport then asks for as many rings as were allocated, the other slots follow.
//
// Allocations are seen in the runtime's API table, so it does not matter how HIP was loaded.

#include "shmem/tap.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/guest.h"
#include "base/settings.h"
#include "hsa/api.h"
#include "shmem/api/patches.h"
#include "shmem/backend.h"
#include "shmem/mpi/hooks.h"
#include "shmem/report.h"
#include "shmem/search.h"
#include "shmem/transport/transport.h"
#include "spool/events.h"

namespace rocproxy::shmem {
namespace {

using spool::ShmemLayout;
using spool::ShmemState;

constexpr size_t kRingBytes = 512 * sizeof(spool::ShmemElementRecord::element);
constexpr uint32_t kMostRings = 65536;  // which is how many every release of 2.x makes
constexpr size_t kSmallestHeap = size_t{8} << 20;
constexpr size_t kMostCopies = 4;

constexpr std::string_view kNamespace = "N8rocshmem";  // in RTTI and in the names of GPU code
constexpr std::string_view kTransport = "N8rocshmem12MPITransportE";
constexpr std::string_view kVendor = "rocSHMEM_v";

using Init = void (*)(void* self, uint32_t rings, void* backend);

// rocSHMEM is usually linked statically, so a process can have it several times.
struct Copy {
  elf::Object owner{};
  std::span<void*> vtable;
  Init init = nullptr;  // the original
};

struct State {
  Mutex mutex;
  uint64_t loads = 0;  // the loader's count when objects were last examined
  bool has_searched_closely = false;
  Copy copies[kMostCopies];
  size_t count = 0;
  bool is_tapped = false;
  std::bitset<kMostRings + 1> ring_counts;  // that the allocations so far could hold
  bool has_reported = false;
  const char* last_refusal = nullptr;
};

constinit State state;

std::span<Copy> copies() { return {state.copies, state.count}; }

// The copy in this object, or null.
Copy* copy_in(const elf::Object& object) {
  const auto found = std::ranges::find_if(copies(), [&](const Copy& copy) {
    return copy.owner.segments.data() == object.segments.data();
  });
  return found != copies().end() ? &*found : nullptr;
}

// Visits each copy that is still loaded.
void for_each_copy(auto visit) {
  elf::for_each_object([&](const elf::Object& object) {
    if (Copy* copy = copy_in(object)) {
      copy->owner = object;  // its path moves if it is loaded again
      visit(*copy);
    }
    return false;
  });
}

spool::Shmem untapped(ShmemState why, size_t slots = 0, uint32_t rings = 0) {
  return {why, {}, {}, static_cast<uint32_t>(slots), rings, -1, 0, 0};
}

void refuse(const char* because, size_t slots, uint32_t rings) {
  if (std::exchange(state.last_refusal, because) == because) return;
  char sentence[256];
  std::snprintf(sentence, sizeof sentence,
                "rocSHMEM's rings are not tapped, because %s. Of the GPU's commands, the trace has "
                "only the MPI calls that they cause.",
                because);
  spool::write_fact(spool::FactKey::kBlindSpot, sentence);
  if (!state.is_tapped) report(untapped(ShmemState::kUnrecognised, slots, rings));
}

// In 2.x the offsets depend on the width of an MPI handle. The loaded library's ABI version gives
// it: 40 is Open MPI's, and 12 is that of MPICH and of the MPIs that derive from it.
ShmemLayout v2_layout() {
  bool open_mpi = false;
  bool mpich = false;
  elf::for_each_object([&](const elf::Object& object) {
    const std::string_view name = basename(object.path);
    open_mpi |= name.starts_with("libmpi.so.40");
    mpich |= name.starts_with("libmpi.so.12") || name.starts_with("libmpich.so.12");
    return false;
  });
  if (open_mpi == mpich) return ShmemLayout::kV2;
  return open_mpi ? ShmemLayout::kV2OpenMpi : ShmemLayout::kV2Mpich;
}

ShmemLayout layout_of(size_t slots, uint32_t rings) {
  if (slots != transport::kV2Slots) return ShmemLayout::kV3;
  if (rings == kMostRings) return v2_layout();
  spool::write_fact(spool::FactKey::kBlindSpot,
                    "This rocSHMEM is a development version between 2.0 and 3.0, so its commands "
                    "are recorded but not decoded.");
  return ShmemLayout::kUnknown;
}

// The hooks can serve one vtable at a time.
bool is_another_tapped(const Copy& copy) {
  bool found = false;
  for_each_copy(
      [&](const Copy& other) { found |= &other != &copy && transport::is_tapped(other.vtable); });
  return found;
}

void start_transport(const Copy& copy, const void* self, uint32_t rings) {
  const Lock lock(state.mutex);
  if (!lock) return;
  const size_t slots = copy.vtable.size();
  if (is_another_tapped(copy)) return refuse("it is the process's second copy", slots, rings);
  transport::leave_alone();
  state.is_tapped = false;
  int32_t pe_and_pes[2];  // the transport's first fields
  std::memcpy(pe_and_pes, static_cast<const char*>(self) + sizeof(void*), sizeof pe_and_pes);
  const auto [pe, pes] = pe_and_pes;
  if (rings > kMostRings || !state.ring_counts[rings] || pe < 0 || pe >= pes) {
    return refuse("its transport does not start like a known one", slots, rings);
  }
  const spool::Shmem shmem{ShmemState::kTapped,
                           layout_of(slots, rings),
                           {},
                           static_cast<uint32_t>(slots),
                           rings,
                           pe,
                           pes,
                           0};
  state.is_tapped = transport::tap(copy.owner, copy.vtable, shmem);
  if (!state.is_tapped) return refuse("its vtable cannot be changed", slots, rings);
  report(shmem);
}

template <size_t Number>
void init_transport(void* self, uint32_t rings, void* backend) {
  start_transport(state.copies[Number], self, rings);
  state.copies[Number].init(self, rings, backend);
}

// Takes the slot of initTransport. Returns why it could not, or null.
const char* arm(Copy& copy) {
  constexpr Init kHooks[kMostCopies] = {init_transport<0>, init_transport<1>, init_transport<2>,
                                        init_transport<3>};
  void* const hook = reinterpret_cast<void*>(kHooks[&copy - state.copies]);
  copy.vtable = find_vtable(copy.owner, kTransport);
  if (copy.vtable.empty()) return "it has no RTTI for its transport";
  if (copy.vtable.size() < transport::kFewestSlots || copy.vtable.size() > transport::kMostSlots) {
    return "rocproxy does not know this version's transport";
  }
  void*& slot = copy.vtable[transport::kInitSlot];
  if (slot != hook) copy.init = reinterpret_cast<Init>(slot);
  return elf::overwrite(copy.owner, &slot, {&hook, 1}) ? nullptr : "its vtable cannot be changed";
}

// True for a build that has RTTI but no reverse-offload backend. An allocation with the size of
// rings is then the program's own.
bool lacks_backend(const Copy& copy) {
  return copy.vtable.empty() && !find_text(copy.owner, "N8rocshmem7BackendE").empty() &&
         find_text(copy.owner, "N8rocshmem9ROBackendE").empty();
}

// A program that calls a shared rocSHMEM contains some of its names, and so looks like another
// copy. So a failure is reported only if no copy could be hooked.
void expect_transport(uint32_t rings) {
  state.ring_counts.set(rings);
  bool is_armed = false;
  const char* because = nullptr;
  size_t slots = 0;
  for_each_copy([&](Copy& copy) {
    const char* failure = arm(copy);
    is_armed |= failure == nullptr;
    if (failure == nullptr || slots != 0 || lacks_backend(copy)) return;
    because = failure;
    slots = copy.vtable.size();
  });
  if (!is_armed && because != nullptr) refuse(because, slots, rings);
}

// `closely` is set after an allocation with the size of rings. Then the name of one of rocSHMEM's
// environment variables is enough evidence.
bool holds_rocshmem(const elf::Object& object, bool closely) {
  const auto has = [&](std::string_view text) { return !find_text(object, text).empty(); };
  return imports_allocators(object) && (has(kNamespace) || (closely && has("ROCSHMEM_")));
}

// Examines the objects that are new. Returns whether one holds rocSHMEM.
bool discover(bool closely) {
  const uint64_t loads = elf::objects_ever_loaded();
  uint64_t fresh = loads - std::exchange(state.loads, loads);
  if (fresh != 0) state.has_searched_closely = false;
  if (closely && !std::exchange(state.has_searched_closely, true)) fresh = loads;
  if (fresh == 0) return false;
  uint64_t left = 0;
  elf::for_each_object([&](const elf::Object& /*unused*/) { return ++left == 0; });
  const size_t before = state.count;
  elf::for_each_object([&](const elf::Object& object) {
    // New objects are at the end of the list.
    const bool is_old = left > fresh;
    left -= is_old ? 1 : 0;
    if (is_old || copy_in(object) != nullptr || !holds_rocshmem(object, closely)) return false;
    if (state.count == kMostCopies) {
      refuse("the process has too many copies of it", 0, 0);
      return true;
    }
    state.copies[state.count++].owner = object;
    const std::string_view vendor = find_text(object, kVendor);
    const bool is_first = !std::exchange(state.has_reported, true);
    if (is_first || !vendor.empty()) {
      report(is_first ? untapped(ShmemState::kNoRings) : recognised(), vendor);
    }
    return false;
  });
  return state.count != before;
}

// `bytes` is the size of an allocation that may be the rings or the heap, or 0.
void look_for_rocshmem(size_t bytes) {
  const bool fits_rings = bytes != 0 && bytes % kRingBytes == 0 && bytes / kRingBytes <= kMostRings;
  std::array<elf::Object, kMostCopies> owners{};
  size_t count = 0;
  if (const Lock lock{state.mutex}) {
    const bool is_new = discover(fits_rings);
    if (state.count == 0) return;
    if (fits_rings) expect_transport(bytes / kRingBytes);
    if (is_new || fits_rings || (bytes >= kSmallestHeap && !state.is_tapped)) {
      for_each_copy([&](const Copy& copy) { owners[count++] = copy.owner; });
    }
  }
  // Host calls are followed for every backend and build, so also where the rings cannot be tapped.
  // Without our lock: this may need the loader's, whose holder may be allocating.
  const PreserveErrno preserve_errno;
  for (const elf::Object& owner : std::span(owners).first(count)) {
    if (fits_rings || bytes >= kSmallestHeap) {
      mpi::hook(owner, fits_rings ? mpi::Allocation::kRings : mpi::Allocation::kHeap);
    }
    if (settings().shmem_api) patches::apply(owner);
  }
}

bool is_fine_grained(hsa::Pool pool) {
  uint32_t flags = hsa::kCoarseGrainedFlag;
  hsa::amd_memory_pool_get_info(pool, hsa::PoolInfo::kGlobalFlags, &flags);
  return (flags & hsa::kCoarseGrainedFlag) == 0;
}

bool has_rocshmem() {
  const Lock lock(state.mutex);
  return lock && state.count != 0;
}

hsa::Status allocate(hsa::Pool pool, size_t bytes, uint32_t flags, void** memory) {
  const hsa::Status status = hsa::amd_memory_pool_allocate(pool, bytes, flags, memory);
  if (status != hsa::kSuccess) return status;
  const bool is_fine = bytes >= kRingBytes && is_fine_grained(pool);
  if (is_fine) look_for_rocshmem(bytes);
  const bool is_starting = backend::note_allocation(*memory, bytes, has_rocshmem());
  // A coarse-grained heap differs from the program's own buffers only in when it is allocated.
  if (is_starting && !is_fine && bytes >= kSmallestHeap) look_for_rocshmem(bytes);
  return status;
}

}  // namespace

void hook() {
  hsa::amd_memory_pool_allocate.hook(allocate);
  look_for_rocshmem(0);
}

// The hooks stay in the vtables, so the copies are kept.
void forget() {
  state.mutex = {};
  state.has_reported = false;
  state.is_tapped = false;
  state.last_refusal = nullptr;
  transport::forget();
  backend::forget();
  forget_report();
}

}  // namespace rocproxy::shmem
