#include "status/live_signals.h"

#include <search.h>

#include <functional>

#include "base/atomic.h"
#include "base/guest.h"
#include "hsa/api.h"

namespace rocproxy::live_signals {
namespace {

struct State {
  Mutex mutex;           // held while a signal is read, so that it cannot be destroyed meanwhile
  void* tree = nullptr;  // of the signals' addresses, for tsearch
};

constinit State state;

int compare(const void* left, const void* right) {
  if (left == right) return 0;
  return std::less{}(left, right) ? -1 : 1;
}

// Without memory the signal is not listed, and merely has no known value.
hsa::Status listed(hsa::Status status, const hsa::Signal* created) {
  if (status != hsa::kSuccess) return status;
  if (const Lock lock(state.mutex); lock) tsearch(hsa::fields_of(*created), &state.tree, compare);
  return status;
}

hsa::Status create(int64_t value, uint32_t count, const hsa::Agent* users, hsa::Signal* created) {
  return listed(hsa::signal_create.unwrapped(value, count, users, created), created);
}

hsa::Status create_with_flags(int64_t value, uint32_t count, const hsa::Agent* users,
                              uint64_t flags, hsa::Signal* created) {
  return listed(hsa::amd_signal_create.unwrapped(value, count, users, flags, created), created);
}

hsa::Status attach(const void* exported, hsa::Signal* attached) {
  return listed(hsa::amd_ipc_signal_attach.unwrapped(exported, attached), attached);
}

hsa::Status destroy(hsa::Signal signal) {
  if (const Lock lock(state.mutex); lock) tdelete(hsa::fields_of(signal), &state.tree, compare);
  return hsa::signal_destroy.unwrapped(signal);
}

}  // namespace

void hook() {
  hsa::signal_create.wrap(create);
  hsa::amd_signal_create.wrap(create_with_flags);
  hsa::amd_ipc_signal_attach.wrap(attach);
  hsa::signal_destroy.wrap(destroy);
}

std::optional<int64_t> read(uint64_t handle) {
  if (handle == 0) return std::nullopt;
  hsa::AmdSignal* fields = hsa::fields_of({handle});
  const Lock lock(state.mutex);
  if (!lock || tfind(fields, &state.tree, compare) == nullptr) return std::nullopt;
  // Relaxed: nothing is reached through these.
  if (shared(fields->kind).load(kRelaxed) != hsa::kUserSignal) return std::nullopt;
  return shared(fields->value).load(kRelaxed);
}

void clear() {
  const Lock lock(state.mutex);
  if (lock) tdestroy(state.tree, [](void* /*signal*/) {});
  state.tree = nullptr;
}

void forget() { state = {}; }

}  // namespace rocproxy::live_signals
