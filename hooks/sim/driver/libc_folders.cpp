// Listing the folders of the simulated sysfs, which is how the runtime counts the nodes.
//
// A listing is a real DIR, of "/", so that every call that we do not replace still works on it.
// Only its entries are ours.

#include <dirent.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <string>
#include <utility>
#include <vector>

#include "base/next.h"
#include "driver/driver.h"

namespace rocproxy::sim {
namespace {

struct Listing {
  std::vector<std::string> names;
  size_t position = 0;
  dirent entry{};
};

// Lock-free, because every readdir of every process looks here, also after a fork. The atomics
// are relaxed: a slot matters only to the thread that holds its DIR.
struct Slot {
  std::atomic<DIR*> folder;
  std::atomic<Listing*> listing;
};
std::array<Slot, 16> slots;

Slot* slot_of(DIR* folder) {
  for (Slot& slot : slots) {
    if (slot.folder.load(std::memory_order_relaxed) == folder) return &slot;
  }
  return nullptr;
}

bool attach(DIR* folder, std::vector<std::string> names) {
  for (Slot& slot : slots) {
    DIR* vacant = nullptr;
    // Acquire: pairs with detach(), so that the last owner is done with the slot.
    if (slot.folder.compare_exchange_strong(vacant, folder, std::memory_order_acquire)) {
      slot.listing.store(new Listing{std::move(names)}, std::memory_order_relaxed);
      return true;
    }
  }
  return false;
}

void detach(Slot& slot) {
  delete slot.listing.exchange(nullptr, std::memory_order_relaxed);
  // Release: pairs with attach().
  slot.folder.store(nullptr, std::memory_order_release);
}

dirent* next_entry(const Slot& slot) {
  Listing& listing = *slot.listing.load(std::memory_order_relaxed);
  if (listing.position == listing.names.size()) return nullptr;
  listing.entry = {};
  listing.names[listing.position++].copy(listing.entry.d_name, sizeof listing.entry.d_name - 1);
  listing.entry.d_ino = listing.position;
  listing.entry.d_reclen = sizeof listing.entry;
  return &listing.entry;
}

[[gnu::constructor]] void find_folder_functions() {
  SIM_NEXT(opendir);
  SIM_NEXT(readdir);
  SIM_NEXT(readdir64);
  SIM_NEXT(closedir);
}

}  // namespace
}  // namespace rocproxy::sim

namespace sim = rocproxy::sim;

SIM_EXPORT DIR* opendir(const char* path) {
  if (!sim::Sysfs::covers(path)) return SIM_NEXT(opendir)(path);
  const sim::Driver* driver = sim::Driver::get();
  auto names = driver != nullptr ? driver->sysfs().list(path) : std::vector<std::string>{};
  if (names.empty()) {
    errno = ENOENT;
    return nullptr;
  }
  DIR* folder = SIM_NEXT(opendir)("/");
  if (folder == nullptr || sim::attach(folder, std::move(names))) return folder;
  closedir(folder);
  errno = EMFILE;
  return nullptr;
}

SIM_EXPORT dirent* readdir(DIR* folder) {
  const sim::Slot* slot = sim::slot_of(folder);
  return slot != nullptr ? sim::next_entry(*slot) : SIM_NEXT(readdir)(folder);
}

SIM_EXPORT dirent64* readdir64(DIR* folder) {
  static_assert(sizeof(dirent) == sizeof(dirent64));
  const sim::Slot* slot = sim::slot_of(folder);
  return slot != nullptr ? reinterpret_cast<dirent64*>(sim::next_entry(*slot))
                         : SIM_NEXT(readdir64)(folder);
}

SIM_EXPORT int closedir(DIR* folder) {
  if (sim::Slot* slot = sim::slot_of(folder)) sim::detach(*slot);
  return SIM_NEXT(closedir)(folder);
}
