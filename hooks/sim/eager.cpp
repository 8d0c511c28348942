#include "eager.h"

#include <atomic>
#include <cerrno>
#include <utility>

#include "abi/tool.h"
#include "driver.h"
#include "next.h"

namespace rocproxy::sim::eager {
namespace {

// Relaxed: the runtime loads its tools before it lets any thread make a queue.
std::atomic<bool> attached;

struct SettleOnReturn {
  ~SettleOnReturn() {
    const int error = errno;
    if (Driver* driver = Driver::existing()) driver->settle();
    errno = error;
  }
};

template <size_t kSlot, class Signature>
struct Wrapper;

template <size_t kSlot, class Result, class... Arguments>
struct Wrapper<kSlot, Result(Arguments...)> {
  using Pointer = Result (*)(Arguments...);
  static inline Pointer wrapped;

  static Result call(Arguments... arguments) {
    const SettleOnReturn settle;
    return wrapped(arguments...);
  }

  // Does nothing if this runtime lacks the function.
  static void install(tool::Table& table) {
    if (sizeof table + (kSlot + 1) * sizeof(Pointer) > table.bytes) return;
    Pointer& entry = reinterpret_cast<Pointer*>(&table + 1)[kSlot];
    if (entry != nullptr && entry != call) wrapped = std::exchange(entry, call);
  }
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
  // Besides ringing doorbells, these are how the host opens a barrier.
  constexpr size_t kStore = tool::kSignalStores;
  constexpr size_t kSubtract = tool::kSignalSubtracts;
  wrap_signal_writes<kStore, kStore + 1>(*root.core);
  wrap_signal_writes<kSubtract, kSubtract + 1, kSubtract + 2, kSubtract + 3>(*root.core);
  wrap_copies(*root.amd);
  attached.store(true, std::memory_order_relaxed);
}

}  // namespace

bool is_attached() { return attached.load(std::memory_order_relaxed); }

// An inner run that is not eager inherits the list of tools from an outer one that is.
SIM_EXPORT bool OnLoad(const tool::Root* root, uint64_t /*version*/, uint64_t /*failed_tools*/,
                       const char* const* /*their_names*/) {
  const Driver* driver = Driver::existing();
  if (driver != nullptr && driver->is_eager()) attach(*root);
  return true;
}

}  // namespace rocproxy::sim::eager
