#include "forks.h"

#include <pthread.h>

#include "base/settings.h"
#include "base/thread.h"
#include "children/endings.h"
#include "markers/ranges.h"
#include "plugins/loader.h"
#include "process/process.h"
#include "queue/registry.h"
#include "service.h"
#include "shmem/tap.h"
#include "spool/events.h"
#include "spool/file.h"
#include "spool/thread_log.h"
#include "stacks/stacks.h"
#include "status/snapshots.h"
#include "timing/program_signals.h"

namespace rocproxy {
namespace {

// The child has no runtime memory, no spool mapping and only this thread. Locks may be held by
// threads that are gone, so all state is overwritten, and what it pointed to is leaked.
void in_forked_child() {
  service::forget();
  registry::forget_all();
  snapshots::forget();
  plugins::forget();
  timing::program_signals::forget_all();
  if (settings().stacks) stacks::forget();
  shmem::forget();
  endings::forget();
  spool::forget_thread_logs();
  spool::forget_events();
  spool::forget_file();
  process::forget_recording();
  markers::forget();
  this_thread = {};
}

}  // namespace

void watch_forks() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, in_forked_child); });
}

}  // namespace rocproxy
