#include "shmem/report.h"

#include "base/guest.h"
#include "spool/events.h"

namespace rocproxy::shmem {
namespace {

struct Report {
  Mutex mutex;
  spool::Shmem shmem{};
  char vendor[128] = {};  // a copy, as its library may be unloaded
  size_t vendor_bytes = 0;
};

constinit Report last;

}  // namespace

void report(const spool::Shmem& shmem, std::string_view vendor) {
  const Lock lock(last.mutex);
  if (!lock) return;
  last.shmem = shmem;
  if (!vendor.empty()) last.vendor_bytes = vendor.copy(last.vendor, sizeof last.vendor);
  spool::write_event(spool::EventKind::kShmem, shmem, {last.vendor, last.vendor_bytes});
}

spool::Shmem recognised() {
  const Lock lock(last.mutex);
  return last.shmem;
}

void forget_report() { last = {}; }

}  // namespace rocproxy::shmem
