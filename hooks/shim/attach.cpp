// How the shim enters and leaves a process. The runtime calls OnLoad from hsa_init, and OnUnload
// from the last hsa_shut_down; both under its own lock, so neither may call those two.
//
// Many programs never shut the runtime down, or die first. So nothing here is needed for the trace
// to be whole: the exit handler only adds the last indices and the exit status.

#include <cstdlib>

#include "base/guest.h"
#include "base/settings.h"
#include "feature_list.h"
#include "forks.h"
#include "hsa/api.h"
#include "markers/selection.h"
#include "plugins/loader.h"
#include "process/process.h"
#include "queue/registry.h"
#include "service.h"
#include "spool/events.h"
#include "spool/file.h"
#include "tools/hooks.h"

namespace rocproxy {
namespace {

const hsa::RootTable* attached_to = nullptr;
bool was_called = false;

void before_exit(int status, void* /*unused*/) {
  // The program's own exit handlers may come after this one. If the program rings its doorbells
  // without calling the runtime, only the service thread can forward their packets, so it keeps
  // running.
  if (!registry::needs_service()) service::stop();
  for_each_feature([](const Feature& feature) { feature.at_exit(); });
  spool::note_exit(status);
}

bool attach(const hsa::RootTable& root) {
  if (attached_to == &root) return true;
  watch_forks();
  markers::start_selection();
  process::start_recording();
  if (!was_called) {
    was_called = true;
    plugins::load();
    // Registered now, it runs before the destructors of the runtime and of the plugins.
    on_exit(before_exit, nullptr);
  }
  plugins::announce();
  if (attached_to != nullptr) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "A second copy of the HSA runtime was started, and is not traced.");
    return false;
  }
  process::describe_runtime(root);
  tools::hook_beneath(root);
  if (!hsa::adopt_tables(root)) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "This ROCm has API tables of a version that rocproxy does not know, so "
                      "nothing was traced. Upgrade rocproxy.");
    return false;
  }
  attached_to = &root;
  process::describe_agents();
  for_each_feature([](const Feature& feature) { feature.hook(); });
  tools::note_hooks(root);
  service::start();
  return true;
}

// The runtime restores its tables itself.
void detach() {
  if (attached_to == nullptr) return;
  attached_to = nullptr;
  service::stop();
  for_each_feature([](const Feature& feature) { feature.on_unload(); });
}

[[gnu::destructor]] void after_exit_handlers() {
  service::stop();
  if (is_tracing() && !was_called) process::report_never_attached();
}

}  // namespace

}  // namespace rocproxy

#pragma GCC visibility push(default)
extern "C" {

// From ROCm 5.3 this makes the runtime call a preloaded library even without HSA_TOOLS_LIB. Tools
// load in order of rising priority, and the last one sees the program's calls first. We want to be
// that one, to record the packets as the program wrote them. An entry in HSA_TOOLS_LIB would
// override this: see order/order.cpp.
extern const uint32_t HSA_AMD_TOOL_PRIORITY = 1000;

bool OnLoad(const rocproxy::hsa::RootTable* root, uint64_t /*version*/, uint64_t /*failed_tools*/,
            const char* const* /*their_names*/) {
  const rocproxy::PreserveErrno preserve_errno;
  return !rocproxy::is_tracing() || rocproxy::attach(*root);
}

void OnUnload() { rocproxy::detach(); }
}
#pragma GCC visibility pop
