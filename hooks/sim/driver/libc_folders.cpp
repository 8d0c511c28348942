// Listing the folders of the simulated sysfs, which is how the runtime counts the nodes.
//
// A listing is a real DIR, of "/", so that every call that we do not replace still works on it.
// Its entries are ours, and its descriptor stands for the simulated folder. The listing of the
// PCI devices is the real one, with the GPUs added at its end.

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "base/descriptor.h"
#include "base/next.h"
#include "driver/driver.h"
#include "driver/paths.h"

namespace rocproxy::sim {
namespace {

struct Listing {
  std::vector<dirent> entries;
  Descriptor given;  // by the caller of fdopendir, who may go on using it
  bool has_real_entries = false;
  size_t position = 0;
};

dirent make_entry(std::string_view name, const Sysfs::Entry& entry) {
  dirent made{entry.inode, 0, sizeof(dirent), static_cast<unsigned char>(IFTODT(entry.mode)), {}};
  name.copy(made.d_name, sizeof made.d_name - 1);
  return made;
}

std::vector<dirent> children_of(const Sysfs::Entry& folder) {
  std::vector<dirent> entries;
  for (const Sysfs::Entry* entry : Driver::get()->sysfs().list(folder)) {
    entries.push_back(make_entry(entry->path.substr(folder.path.size() + 1), *entry));
  }
  return entries;
}

std::vector<dirent> entries_of(const Sysfs::Entry& folder) {
  std::vector<dirent> entries = children_of(folder);
  entries.insert(entries.begin(), {make_entry(".", folder), make_entry("..", folder)});
  return entries;
}

// Lock-free, because every readdir of every process looks here, also after a fork. The atomics
// are relaxed: a slot matters only to the thread that holds its DIR.
struct Slot {
  std::atomic<DIR*> folder;
  std::atomic<Listing*> listing;
};
std::array<Slot, 32> slots;

Slot* slot_of(DIR* folder) {
  for (Slot& slot : slots) {
    if (slot.folder.load(std::memory_order_relaxed) == folder) return &slot;
  }
  return nullptr;
}

Listing& listing_of(const Slot& slot) { return *slot.listing.load(std::memory_order_relaxed); }

// Returns the new listing of `folder`, or null if too many are open.
Listing* attach(DIR* folder, std::vector<dirent> entries) {
  for (Slot& slot : slots) {
    DIR* vacant = nullptr;
    // Acquire: pairs with detach(), so that the last owner is done with the slot.
    if (slot.folder.compare_exchange_strong(vacant, folder, std::memory_order_acquire)) {
      slot.listing.store(new Listing{std::move(entries), Descriptor()}, std::memory_order_relaxed);
      return &listing_of(slot);
    }
  }
  return nullptr;
}

// Takes `fd`, which stands for `entry`, unless it fails.
DIR* begin_listing(const Sysfs::Entry& entry, int fd) {
  DIR* folder = SIM_NEXT(opendir)("/");
  if (folder == nullptr) return nullptr;
  Listing* listing = attach(folder, entries_of(entry));
  if (listing == nullptr) {
    closedir(folder);
    return fail<DIR*>(EMFILE);
  }
  dup3(fd, dirfd(folder), O_CLOEXEC);
  listing->given = Descriptor(fd);
  return folder;
}

bool lists_pci_devices(DIR* folder) {
  struct stat opened {};
  struct stat wanted {};
  // sysfs gives its folders no size, which rules out most others at once.
  return fstat(dirfd(folder), &opened) == 0 && opened.st_size == 0 &&
         stat(Sysfs::kPciFolder, &wanted) == 0 && opened.st_dev == wanted.st_dev &&
         opened.st_ino == wanted.st_ino;
}

DIR* with_gpus(DIR* folder) {
  const int error = errno;
  const bool gains = folder != nullptr && lists_pci_devices(folder);
  const Sysfs::Entry* gpus = gains ? find_entry(Sysfs::kPciFolder) : nullptr;
  Listing* listing = gpus != nullptr ? attach(folder, children_of(*gpus)) : nullptr;
  if (listing != nullptr) listing->has_real_entries = true;
  errno = error;
  return folder;
}

DIR* open_listing(const Sysfs::Entry& entry) {
  Descriptor fd(open_entry(entry, O_RDONLY | O_DIRECTORY));
  DIR* folder = fd ? begin_listing(entry, fd.get()) : nullptr;
  if (folder != nullptr) fd.release();
  return folder;
}

void detach(Slot& slot) {
  delete slot.listing.exchange(nullptr, std::memory_order_relaxed);
  // Release: pairs with attach().
  slot.folder.store(nullptr, std::memory_order_release);
}

dirent* next_entry(const Slot& slot, DIR* folder) {
  Listing& listing = listing_of(slot);
  if (dirent* real = listing.has_real_entries ? SIM_NEXT(readdir)(folder) : nullptr) return real;
  return listing.position < listing.entries.size() ? &listing.entries[listing.position++] : nullptr;
}

// What scandir does. The caller frees the list and each of its entries.
template <class Dirent>
int scan(const Sysfs::Entry& folder, Dirent*** list, int (*wanted)(const Dirent*),
         int (*compare)(const Dirent**, const Dirent**)) {
  if (!S_ISDIR(folder.mode)) return fail(ENOTDIR);
  const std::vector<dirent> entries = entries_of(folder);
  auto** found = static_cast<Dirent**>(std::calloc(entries.size(), sizeof(Dirent*)));
  if (found == nullptr) return -1;
  int count = 0;
  for (const dirent& entry : entries) {
    if (wanted != nullptr && wanted(reinterpret_cast<const Dirent*>(&entry)) == 0) continue;
    if (void* copy = std::malloc(sizeof entry)) {
      found[count++] = static_cast<Dirent*>(std::memcpy(copy, &entry, sizeof entry));
    }
  }
  if (compare != nullptr) {
    std::stable_sort(found, found + count,
                     [compare](const Dirent* a, const Dirent* b) { return compare(&a, &b) < 0; });
  }
  *list = found;
  return count;
}

[[gnu::constructor]] void find_folder_functions() {
  SIM_NEXT(opendir);
  SIM_NEXT(readdir);
  SIM_NEXT(readdir64);
  SIM_NEXT(closedir);
  SIM_NEXT(fdopendir);
  SIM_NEXT(rewinddir);
  SIM_NEXT(scandir);
  SIM_NEXT(scandir64);
}

}  // namespace
}  // namespace rocproxy::sim

namespace sim = rocproxy::sim;

SIM_EXPORT DIR* opendir(const char* path) {
  return sim::at_path(
      AT_FDCWD, path, sim::Sysfs::Links::kFollow,
      [](const char* real) { return sim::with_gpus(SIM_NEXT(opendir)(real)); }, sim::open_listing);
}

SIM_EXPORT DIR* fdopendir(int fd) {
  DIR* folder = SIM_NEXT(fdopendir)(fd);
  const auto* entry = folder == nullptr && errno == ENOTDIR ? sim::folder_of(fd) : nullptr;
  return entry != nullptr ? sim::begin_listing(*entry, fd) : sim::with_gpus(folder);
}

SIM_EXPORT void rewinddir(DIR* folder) noexcept {
  if (const sim::Slot* slot = sim::slot_of(folder)) sim::listing_of(*slot).position = 0;
  SIM_NEXT(rewinddir)(folder);
}

SIM_EXPORT int scandir(const char* path, dirent*** list, int (*wanted)(const dirent*),
                       int (*compare)(const dirent**, const dirent**)) {
  return sim::at_path(
      AT_FDCWD, path, sim::Sysfs::Links::kFollow,
      [&](const char* real) { return SIM_NEXT(scandir)(real, list, wanted, compare); },
      [&](const auto& folder) { return sim::scan(folder, list, wanted, compare); });
}

SIM_EXPORT int scandir64(const char* path, dirent64*** list, int (*wanted)(const dirent64*),
                         int (*compare)(const dirent64**, const dirent64**)) {
  return sim::at_path(
      AT_FDCWD, path, sim::Sysfs::Links::kFollow,
      [&](const char* real) { return SIM_NEXT(scandir64)(real, list, wanted, compare); },
      [&](const auto& folder) { return sim::scan(folder, list, wanted, compare); });
}

SIM_EXPORT dirent* readdir(DIR* folder) {
  const sim::Slot* slot = sim::slot_of(folder);
  return slot != nullptr ? sim::next_entry(*slot, folder) : SIM_NEXT(readdir)(folder);
}

SIM_EXPORT dirent64* readdir64(DIR* folder) {
  static_assert(sizeof(dirent) == sizeof(dirent64));
  const sim::Slot* slot = sim::slot_of(folder);
  return slot != nullptr ? reinterpret_cast<dirent64*>(sim::next_entry(*slot, folder))
                         : SIM_NEXT(readdir64)(folder);
}

SIM_EXPORT int closedir(DIR* folder) {
  if (sim::Slot* slot = sim::slot_of(folder)) sim::detach(*slot);
  return SIM_NEXT(closedir)(folder);
}
