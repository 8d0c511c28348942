#include "eager/handlers.h"

#include <algorithm>
#include <atomic>
#include <bit>

namespace rocproxy::sim {
namespace {

thread_local bool runs_handlers = false;

}  // namespace

// It is freed when its handler asks not to be called again. The runtime keeps the signal as long.
struct Handlers::Watched {
  Handlers& owner;
  aql::Signal* signal;
  aql::Condition condition;
  int64_t value;
  tool::Handler* handler;
  void* argument;

  [[nodiscard]] bool is_due() const {
    // Relaxed: only a reason to wait. The mutex orders what the handler then does.
    const int64_t current = std::atomic_ref(signal->value).load(std::memory_order_relaxed);
    return aql::holds(condition, current, value);
  }
};

tool::Status Handlers::watch(tool::AddHandler* add, tool::Handle signal, aql::Condition condition,
                             int64_t value, tool::Handler* handler, void* argument) {
  if (handler == nullptr) return add(signal, condition, value, handler, argument);
  auto* watched =
      new Watched{*this, std::bit_cast<aql::Signal*>(signal), condition, value, handler, argument};
  // Held throughout, so that the signal is read only once the runtime has accepted it.
  const std::lock_guard held(mutex_);
  const tool::Status status = add(signal, condition, value, call, watched);
  if (status == tool::kSuccess) {
    uncalled_.insert(watched);
  } else {
    delete watched;
  }
  return status;
}

bool Handlers::call(int64_t value, void* watched) {
  auto* self = static_cast<Watched*>(watched);
  Handlers& owner = self->owner;
  runs_handlers = true;

  std::unique_lock held(owner.mutex_);
  const auto awaited = static_cast<unsigned>(owner.uncalled_.erase(self));
  owner.running_ += awaited;
  held.unlock();
  const bool again = self->handler(value, self->argument);
  held.lock();
  owner.running_ -= awaited;

  if (!again) delete self;
  return again;
}

bool Handlers::any_due() {
  const std::lock_guard held(mutex_);
  return running_ != 0 || std::ranges::any_of(uncalled_, &Watched::is_due);
}

bool Handlers::on_their_thread() { return runs_handlers; }

}  // namespace rocproxy::sim
