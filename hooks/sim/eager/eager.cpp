// The eager mode: work has finished when the call that submitted it returns.
//
// A doorbell is a plain store, which no driver sees. So in this mode the simulator is also an HSA
// tool, the first to load and thus the nearest to the runtime. It wraps the calls that can set a
// GPU going, and lets the engine catch up before they return.

#include <atomic>
#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include "abi/tool.h"
#include "base/next.h"
#include "base/notice.h"
#include "driver/driver.h"
#include "eager/handlers.h"

namespace rocproxy::sim::eager {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kPatience{2};
constexpr std::chrono::microseconds kPause{20};

// Made anew whenever the runtime starts, before any other thread can call it. It is never freed,
// because the handler thread outlives the exit handlers.
Handlers* handlers = nullptr;
tool::AddHandler* add_handler = nullptr;

// Relaxed: it publishes nothing.
std::atomic<bool> out_of_patience;

// A callback may be waiting for this very thread, and that looks the same as a slow callback. So
// the wait has a time limit, and after one timeout the process no longer waits.
void settle(Driver& driver) {
  Clock::duration waited{};  // not counting the time in which kernels compute
  while (driver.settle() || handlers->any_due()) {
    if (Handlers::on_their_thread() || out_of_patience.load(std::memory_order_relaxed)) return;
    if (waited > kPatience) {
      out_of_patience.store(true, std::memory_order_relaxed);
      notice(
          "a host callback is slow or waits for the program. The eager mode no longer waits for "
          "callbacks, so the number of barriers may vary.");
    }
    const Clock::time_point before = Clock::now();
    std::this_thread::sleep_for(kPause);
    waited += Clock::now() - before;
  }
}

struct SettleOnReturn {
  ~SettleOnReturn() {
    const int error = errno;
    if (Driver* driver = Driver::existing()) settle(*driver);
    errno = error;
  }
};

// Puts `ours` in a slot and keeps what was there, unless this runtime lacks the function.
template <class Function>
void replace(tool::Table& table, size_t slot, Function* ours, Function*& theirs) {
  if (sizeof table + (slot + 1) * sizeof(void*) > table.bytes) return;
  Function*& entry = reinterpret_cast<Function**>(&table + 1)[slot];
  if (entry != nullptr && entry != ours) theirs = std::exchange(entry, ours);
}

tool::Status watch_handler(tool::Handle signal, aql::Condition condition, int64_t value,
                           tool::Handler* handler, void* argument) {
  const SettleOnReturn on_return;  // the condition may be met already
  return handlers->watch(add_handler, signal, condition, value, handler, argument);
}

template <size_t kSlot, class Signature>
struct Wrapper;

template <size_t kSlot, class Result, class... Arguments>
struct Wrapper<kSlot, Result(Arguments...)> {
  static inline Result (*wrapped)(Arguments...);

  static Result call(Arguments... arguments) {
    const SettleOnReturn on_return;
    return wrapped(arguments...);
  }

  static void install(tool::Table& table) { replace(table, kSlot, call, wrapped); }
};

template <size_t... kSlots>
void wrap_signal_writes(tool::Table& core) {
  (Wrapper<kSlots, tool::SignalWrite>::install(core), ...);
}

void wrap_copies(tool::Table& amd) {
  Wrapper<tool::kCopy, tool::Copy>::install(amd);
  if (amd.bytes < tool::kBytesWithEngines) {
    Wrapper<tool::kOldCopyRectangle, tool::CopyRectangle>::install(amd);
    return;
  }
  Wrapper<tool::kCopyOnEngine, tool::CopyOnEngine>::install(amd);
  Wrapper<tool::kCopyRectangle, tool::CopyRectangle>::install(amd);
  Wrapper<tool::kCopyBatch, tool::CopyBatch>::install(amd);
}

void attach(const tool::Root& root) {
  handlers = new Handlers;
  // Besides ringing doorbells, these are how the host opens a barrier.
  constexpr size_t kStore = tool::kSignalStores;
  constexpr size_t kSubtract = tool::kSignalSubtracts;
  wrap_signal_writes<kStore, kStore + 1>(*root.core);
  wrap_signal_writes<kSubtract, kSubtract + 1, kSubtract + 2, kSubtract + 3>(*root.core);
  wrap_copies(*root.amd);
  replace(*root.amd, tool::kAddHandler, watch_handler, add_handler);
}

}  // namespace

// An inner run that is not eager inherits the list of tools from an outer one that is.
SIM_EXPORT bool OnLoad(const tool::Root* root, uint64_t /*version*/, uint64_t /*failed_tools*/,
                       const char* const* /*their_names*/) {
  Driver* driver = Driver::existing();
  if (driver == nullptr || !driver->is_eager()) return true;
  attach(*root);
  driver->note_eager_tool();
  return true;
}

}  // namespace rocproxy::sim::eager
