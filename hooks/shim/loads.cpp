// Notices each library that is loaded, before its constructors run or anyone has its handle.
//
// The start-up code that the compiler links into every library calls `__gmon_start__` if anything
// in the process defines it. That is how gprof starts, and the only notice that the loader gives
// without a second copy of libc (LD_AUDIT) or a replaced `dlopen`, whose search depends on its
// caller.

#include <unistd.h>

#include "base/guest.h"
#include "base/settings.h"
#include "calls/library.h"
#include "calls/rccl_calls.h"
#include "forks.h"
#include "process/process.h"
#include "redirect/wrappers.h"
#include "roctx.h"
#include "spool/events.h"

// A shim that is built with a sanitizer cannot run until its constructors have started that.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define ROCPROXY_RUNS_BEFORE_CONSTRUCTORS false
#else
#define ROCPROXY_RUNS_BEFORE_CONSTRUCTORS true
#endif

namespace rocproxy {
namespace {

constinit bool is_constructed = false;

// A program that is built for gprof has its own definition, which hides ours.
void start_gprof(redirect::Library library);
constinit redirect::Function gprof_functions[] = {
    {"__gmon_start__", redirect::kWrappers<start_gprof>}};
constinit redirect::Family gprof{
    gprof_functions,
    "The program was built for gprof, and rocproxy could not follow the libraries that it loaded."};

constinit redirect::Family* const families[] = {&gprof, &roctx::family, &calls::family,
                                                &calls::rccl::family};

void report(redirect::Family& family) {
  const PreserveErrno preserve_errno;
  if (!is_tracing()) return;
  watch_forks();
  process::start_recording();
  spool::write_fact(spool::FactKey::kBlindSpot, family.if_missed);
}

void after_load() {
  redirect::take_new_libraries(families);
  if (!calls::family.functions.empty()) watch_forks();  // HIP is here, and a call starts recording
  for (redirect::Family* family : families) {
    if (family->has_missed.exchange(false, std::memory_order_relaxed)) report(*family);
  }
}

void start_gprof(redirect::Library library) {
  after_load();
  reinterpret_cast<void (*)()>(gprof_functions[0].original(library))();
}

[[gnu::constructor]] void before_main() {
  is_constructed = true;
  after_load();
}

// A library that was linked without the compiler's start-up code gives no notice.
[[gnu::destructor]] void after_main() {
  for (redirect::Family* family : families) {
    if (redirect::has_escaped(*family)) report(*family);
  }
}

}  // namespace
}  // namespace rocproxy

extern "C" [[gnu::visibility("default"), gnu::no_sanitize_address, gnu::no_sanitize_thread]] void
__gmon_start__() {
  // A library may start before libc does, as valgrind's does. There is then no environment to read
  // the settings from, and the next notice covers that library too.
  if (rocproxy::is_constructed || (ROCPROXY_RUNS_BEFORE_CONSTRUCTORS && environ != nullptr)) {
    rocproxy::after_load();
  }
}
