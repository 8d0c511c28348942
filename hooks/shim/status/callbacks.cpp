#include "status/callbacks.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/atomic.h"
#include "base/clock.h"
#include "base/thread.h"
#include "hsa/api.h"

// Each handler function gets a wrapper of its own, so its argument is passed on as it is, and
// registering it allocates nothing. HIP has a few such functions, however many callbacks there are.
namespace rocproxy::callbacks {
namespace {

using Handler = bool (*)(int64_t value, void* argument);

constexpr size_t kMostHandlers = 64;  // further ones run unwatched

// Relaxed throughout. A handler is set once, and the runtime's own lock orders that before its
// call. The rest are hints.
std::atomic<Handler> handlers[kMostHandlers];
Running running[kMostHandlers];

[[gnu::noinline]] bool run(size_t place, int64_t value, void* argument) {
  shared(running[place].since).store(clock::ticks(), kRelaxed);
  shared(running[place].tid).store(thread_id(), kRelaxed);
  const bool stays_registered = handlers[place].load(kRelaxed)(value, argument);
  shared(running[place].tid).store(0, kRelaxed);
  return stays_registered;
}

template <size_t... Places>
constexpr std::array<Handler, kMostHandlers> make_wrappers(
    std::index_sequence<Places...> /*places*/) {
  return {[](int64_t value, void* argument) { return run(Places, value, argument); }...};
}

Handler wrapper_of(Handler handler) {
  static constexpr auto kWrappers = make_wrappers(std::make_index_sequence<kMostHandlers>());
  for (size_t place = 0; handler != nullptr && place < kMostHandlers; ++place) {
    Handler known = handlers[place].load(kRelaxed);
    if (known == nullptr && handlers[place].compare_exchange_strong(known, handler, kRelaxed)) {
      known = handler;
    }
    if (known == handler) return kWrappers[place];
  }
  return handler;
}

hsa::Status register_handler(hsa::Signal signal, uint32_t condition, int64_t compared,
                             Handler handler, void* argument) {
  return hsa::amd_signal_async_handler(signal, condition, compared, wrapper_of(handler), argument);
}

}  // namespace

void hook() { hsa::amd_signal_async_handler.hook(register_handler); }

Running oldest() noexcept {
  Running found{};
  for (Running& place : running) {
    const uint32_t tid = shared(place.tid).load(kRelaxed);
    const uint64_t since = shared(place.since).load(kRelaxed);
    if (tid != 0 && (found.tid == 0 || since < found.since)) found = {since, tid};
  }
  return found;
}

void forget() { std::ranges::fill(running, Running{}); }

}  // namespace rocproxy::callbacks
