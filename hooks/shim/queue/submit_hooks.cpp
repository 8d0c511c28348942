#include "base/settings.h"
#include "plugins/loader.h"
#include "queue/hooks.h"
#include "queue/simple_proxy_queue.h"
#include "stacks/stacks.h"

namespace rocproxy {
namespace {

// In each hook, `next` is the function that it replaces.

template <auto& next>
uint64_t load_read_index(const hsa::Queue* queue) {
  const SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  return proxy != nullptr ? proxy->show_read_index(next(proxy->real())) : next(queue);
}

template <auto& next>
uint64_t load_mapped_read_index(const hsa::Queue* queue) {
  const SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  if (proxy == nullptr) return next(queue);
  return proxy->show_read_index(proxy->map_read_index(next(proxy->real())));
}

template <auto& function>
void hook_read_index_load() {
  function.hook(plugins::are_active() ? load_mapped_read_index<function>
                                      : load_read_index<function>);
}

template <auto& next>
void store_read_index(const hsa::Queue* queue, uint64_t index) {
  const SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  next(proxy != nullptr ? proxy->real() : queue, index);
}

template <auto& next>
uint64_t load_write_index(const hsa::Queue* queue) {
  const SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  return proxy != nullptr ? proxy->load_write_index() : next(queue);
}

template <auto& next, auto who>
void store_write_index(const hsa::Queue* queue, uint64_t index) {
  SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  proxy != nullptr ? proxy->store_write_index<who>(index) : next(queue, index);
}

template <auto& next, auto who>
uint64_t swap_write_index(const hsa::Queue* queue, uint64_t expected, uint64_t desired) {
  SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  return proxy != nullptr ? proxy->swap_write_index<who>(expected, desired)
                          : next(queue, expected, desired);
}

template <auto& next, auto who>
uint64_t add_write_index(const hsa::Queue* queue, uint64_t count) {
  SimpleProxyQueue* proxy = SimpleProxyQueue::find(queue);
  return proxy != nullptr ? proxy->add_write_index<who>(count) : next(queue, count);
}

template <auto& next>
void store_signal(hsa::Signal signal, int64_t value) {
  SimpleProxyQueue* proxy = SimpleProxyQueue::find(signal);
  proxy != nullptr ? proxy->ring_plain() : next(signal, value);
}

template <auto& next>
void store_signal_timed(hsa::Signal signal, int64_t value) {
  if (SimpleProxyQueue* proxy = SimpleProxyQueue::find(signal)) {
    proxy->ring_timed();
  } else {
    timing::program_signals::before_store(signal);
    next(signal, value);
  }
}

template <auto& next>
void store_signal_with_plugins(hsa::Signal signal, int64_t value) {
  if (SimpleProxyQueue* proxy = SimpleProxyQueue::find(signal)) return proxy->ring_plugins();
  if (settings().timing) timing::program_signals::before_store(signal);
  next(signal, value);
}

template <auto& function>
void hook_signal_store() {
  if (plugins::are_active()) return function.hook(store_signal_with_plugins<function>);
  function.hook(settings().timing ? store_signal_timed<function> : store_signal<function>);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define HOOK(function, with) hsa::function.hook(with<hsa::function>)
#define HOOK_RESERVE(function, with)                                                              \
  hsa::function.hook(settings().stacks                                                            \
                         ? with<hsa::function, [] { return stacks::producer("hsa_" #function); }> \
                         : with<hsa::function, this_producer>)
// NOLINTEND(bugprone-macro-parentheses)

void hook_queue_submit() {
  hook_read_index_load<hsa::queue_load_read_index_scacquire>();
  hook_read_index_load<hsa::queue_load_read_index_relaxed>();
  HOOK(queue_store_read_index_relaxed, store_read_index);
  HOOK(queue_store_read_index_screlease, store_read_index);
  HOOK(queue_load_write_index_scacquire, load_write_index);
  HOOK(queue_load_write_index_relaxed, load_write_index);
  HOOK_RESERVE(queue_store_write_index_relaxed, store_write_index);
  HOOK_RESERVE(queue_store_write_index_screlease, store_write_index);
  HOOK_RESERVE(queue_cas_write_index_scacq_screl, swap_write_index);
  HOOK_RESERVE(queue_cas_write_index_scacquire, swap_write_index);
  HOOK_RESERVE(queue_cas_write_index_relaxed, swap_write_index);
  HOOK_RESERVE(queue_cas_write_index_screlease, swap_write_index);
  HOOK_RESERVE(queue_add_write_index_scacq_screl, add_write_index);
  HOOK_RESERVE(queue_add_write_index_scacquire, add_write_index);
  HOOK_RESERVE(queue_add_write_index_relaxed, add_write_index);
  HOOK_RESERVE(queue_add_write_index_screlease, add_write_index);
  hook_signal_store<hsa::signal_store_relaxed>();
  hook_signal_store<hsa::signal_store_screlease>();
  // On a doorbell, the runtime's silent stores ring like any other.
  hook_signal_store<hsa::signal_silent_store_relaxed>();
  hook_signal_store<hsa::signal_silent_store_screlease>();
}

}  // namespace rocproxy
