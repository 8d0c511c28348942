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

constinit Report last_report;

}  // namespace

void report(const spool::Shmem& shmem, std::string_view vendor) {
  const Lock lock(last_report.mutex);
  if (!lock) return;
  last_report.shmem = shmem;
  if (!vendor.empty())
    last_report.vendor_bytes = vendor.copy(last_report.vendor, sizeof last_report.vendor);
  spool::write_event(spool::EventKind::kShmem, shmem,
                     {last_report.vendor, last_report.vendor_bytes});
}

spool::Shmem recognised() {
  const Lock lock(last_report.mutex);
  return last_report.shmem;
}

void forget_report() { last_report = {}; }

}  // namespace rocproxy::shmem
