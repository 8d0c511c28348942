#include "feature_list.h"

#include "calls/calls.h"
#include "children/endings.h"
#include "copies/copies.h"
#include "kernels/kernels.h"
#include "kernels/line_tables.h"
#include "markers/ranges.h"
#include "plugins/loader.h"
#include "process/process.h"
#include "queue/hooks.h"
#include "queue/registry.h"
#include "shmem/tap.h"
#include "spool/events.h"
#include "spool/file.h"
#include "spool/thread_log.h"
#include "stacks/stacks.h"
#include "status/snapshots.h"
#include "timing/program_signals.h"
#include "timing/timing.h"
#include "tools/hooks.h"

namespace rocproxy {
namespace {

// For a poll that has no wish about the next one.
template <void (*kPoll)()>
NextPoll at_any_pace() {
  kPoll();
  return NextPoll::kAnyTime;
}

void hook_queues() {
  hook_queue_lifetime();
  hook_queue_submit();
  hook_queue_control();
}

NextPoll poll_queues() { return registry::poll_all() ? NextPoll::kAtOnce : NextPoll::kAnyTime; }

void unload_timing() {
  timing::program_signals::poll();
  timing::program_signals::forget_all();
}

NextPoll grow_spool() { return spool::prepare_chunks() ? NextPoll::kSoon : NextPoll::kAnyTime; }

void forget_spool() {
  spool::forget_thread_logs();
  spool::forget_events();
  spool::forget_file();
}

// The order matters where a comment says so. Also, if two features `hook` the same function of the
// runtime, only the later one is called. So the earlier one must `wrap` it: see hsa/api.h.
constexpr Feature kFeatures[] = {
    // First, so that waiting packets are forwarded before anything is read about them.
    {.hook = hook_queues,
     .poll = poll_queues,
     .at_exit = registry::settle_all,
     .on_unload = registry::remove_all,
     .after_fork = registry::forget_all},
    {.hook = kernels::hook},
    {.hook = line_tables::hook},
    {.hook = copies::hook},
    {.setting = &Settings::calls, .after_fork = calls::forget},
    // Before timing, which hooks the signal functions that this wraps.
    {.hook = snapshots::hook,
     .at_exit = snapshots::take,
     .on_unload = snapshots::detach,
     .after_fork = snapshots::forget},
    {.after_fork = plugins::forget},
    {.setting = &Settings::timing,
     .hook = timing::hook,
     .poll = at_any_pace<timing::program_signals::poll>,
     .at_exit = timing::program_signals::poll,
     .on_unload = unload_timing,
     .after_fork = timing::program_signals::forget_all},
    // After timing, so that a slow snapshot does not delay the collection of the GPU's stamps.
    {.poll = at_any_pace<snapshots::poll>},
    {.setting = &Settings::stacks, .after_fork = stacks::forget},
    {.setting = &Settings::shmem, .hook = shmem::hook, .after_fork = shmem::forget},
    {.on_unload = tools::forget_hooks},
    {.after_fork = endings::forget},
    // After every poll that writes records, so that it replaces the chunks that those have taken.
    {.poll = grow_spool, .after_fork = forget_spool},
    {.after_fork = process::forget_recording},
    {.after_fork = markers::forget},
};

}  // namespace

std::span<const Feature> all_features() { return kFeatures; }

}  // namespace rocproxy
