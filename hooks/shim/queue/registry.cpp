#include "queue/registry.h"

#include <algorithm>
#include <new>
#include <span>
#include <utility>

#include "base/guest.h"
#include "queue/simple_proxy_queue.h"
#include "spool/events.h"

namespace rocproxy::registry {

struct Entry {
  SimpleProxyQueue proxy;
  bool taken = false;
  // How many times the queue was created and not yet destroyed. It can exceed 1, because the
  // runtime gives every caller the same cooperative queue. Only an entry with users is polled.
  uint32_t users = 0;
  uint32_t id = 0;
  bool bypass_reported = false;
  hsa::Queue* real = nullptr;
  hsa::Queue* handle = nullptr;  // what the program holds
  hsa::QueueErrorCallback callback = nullptr;
  void* data = nullptr;

  [[nodiscard]] bool is_proxied() const { return handle != real; }
};

namespace {

// Guards everything here but the proxies' own submit paths. It is never held while a real queue is
// made or destroyed, which can take long and waits for the runtime's error handlers.
constinit Mutex mutex;
constinit Entry entries[spool::kMaxQueues];
size_t used_entries = 0;
uint32_t last_id = 0;
bool has_needed_service = false;
void (*error_watcher)() = [] {};  // set before any queue exists

std::span<Entry> used() { return {entries, used_entries}; }

spool::QueueState& state_of(const Entry& entry) { return spool::queue_state(&entry - entries); }

Entry* find_live(hsa::Queue* Entry::*field, const hsa::Queue* queue) {
  for (Entry& entry : used()) {
    if (entry.users > 0 && entry.*field == queue) return &entry;
  }
  return nullptr;
}

Entry* reserve() {
  const Lock lock(mutex);
  if (!lock) return nullptr;
  for (Entry& entry : entries) {
    if (entry.taken) continue;
    entry.taken = true;
    used_entries = std::max<size_t>(used_entries, &entry - entries + 1);
    return &entry;
  }
  return nullptr;
}

void give_back(Entry& entry) {
  const Lock lock(mutex);
  entry.taken = false;
}

// Unless the program has destroyed the queue meanwhile.
void show_unconsumed(Entry& entry, uint32_t id, bool is_shown) {
  const Lock lock(mutex);
  if (lock && entry.users > 0 && entry.id == id && entry.is_proxied()) {
    entry.proxy.show_unconsumed(is_shown);
  }
}

spool::QueueMode mode_of(const Entry& entry) {
  if (!entry.is_proxied()) return spool::QueueMode::kUnproxied;
  return entry.proxy.knows_depth() ? spool::QueueMode::kProxied
                                   : spool::QueueMode::kProxiedWithoutDepth;
}

void on_queue_error(hsa::Status status, hsa::Queue* source, void* data) {
  // The program submitted to this queue, so `adopt` is done with the entry.
  Entry& entry = *static_cast<Entry*>(data);
  const char* message = "";
  hsa::status_string(status, &message);
  spool::write_event(spool::EventKind::kQueueError, spool::QueueError{entry.id, status}, message);
  error_watcher();
  // HIP's callback names the kernel at fault, which it looks for in the ring.
  const uint32_t id = entry.id;
  show_unconsumed(entry, id, true);
  entry.callback(status, source == entry.real ? entry.handle : source, entry.data);
  show_unconsumed(entry, id, false);
}

void copy_indices(Entry& entry) {
  // Read in this order, so that consumed <= submitted <= reserved. The stores are relaxed: the
  // collector takes each as a lower bound of its own.
  spool::QueueState& state = state_of(entry);
  const RealQueue real{entry.real};
  const uint64_t read = real.read_index();
  const uint64_t consumed = entry.is_proxied() ? entry.proxy.map_read_index(read) : read;
  const uint64_t written = real.write_index();
  // While packets are being forwarded, this may count packets that `written` does not.
  const uint64_t injected = entry.is_proxied() ? entry.proxy.injected() : 0;
  const uint64_t submitted =
      injected == 0 ? written : std::max(written, consumed + injected) - injected;
  const uint64_t reserved = entry.is_proxied() ? entry.proxy.load_write_index() : submitted;
  shared(state.reserved).store(reserved, kRelaxed);
  shared(state.submitted).store(submitted, kRelaxed);
  shared(state.consumed).store(consumed, kRelaxed);
  shared(state.injected).store(injected, kRelaxed);

  if (entry.is_proxied() && !entry.bypass_reported && entry.proxy.was_bypassed()) {
    entry.bypass_reported = true;
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "Packets were written straight to a real queue, past its proxy, as a kernel "
                      "that enqueues work does.");
  }
}

// Stops the proxy and commits the queue's last indices. False if a thread is still forwarding.
bool retire(Entry& entry) {
  const bool stopped = !entry.is_proxied() || entry.proxy.stop();
  copy_indices(entry);
  spool::QueueState& state = state_of(entry);
  // Relaxed: counters, which `stop` has acquired from the last owner.
  spool::QueueDestroyed last{entry.id,       0,
                             state.reserved, state.submitted,
                             state.consumed, shared(state.lost).load(kRelaxed),
                             state.injected, {}};
  std::ranges::transform(state.unrecorded, last.unrecorded,
                         [](uint64_t& count) { return shared(count).load(kRelaxed); });
  spool::write_event(spool::EventKind::kQueueDestroyed, last);
  // Release: a collector that finds the slot unused finds the event.
  shared(state.queue).store(0, kRelease);
  return stopped;
}

void dispose(Entry& entry) {
  if (entry.is_proxied()) entry.proxy.close();
  give_back(entry);
}

}  // namespace

NewQueue::NewQueue(hsa::QueueErrorCallback on_error, void* data)
    : entry_(reserve()), callback_(on_error), data_(data) {
  if (entry_ == nullptr) return;
  entry_->callback = on_error;
  entry_->data = data;
}

NewQueue::~NewQueue() {
  if (entry_ != nullptr) give_back(*entry_);
}

// Without a callback the runtime has a handler of its own, which must stay in place.
hsa::QueueErrorCallback NewQueue::callback() const {
  return entry_ != nullptr && callback_ != nullptr ? on_queue_error : callback_;
}

void* NewQueue::data() const { return entry_ != nullptr && callback_ != nullptr ? entry_ : data_; }

hsa::Queue* NewQueue::adopt(hsa::Agent agent, hsa::Queue* real, const char* obstacle,
                            uint32_t most_slots) {
  const Lock lock(mutex);
  if (Entry* known = find_live(&Entry::real, real)) {
    ++known->users;
    return known->handle;
  }
  if (entry_ == nullptr) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "A queue is not traced, because 1,024 others were alive in its process.");
    return real;
  }
  Entry& entry = *std::exchange(entry_, nullptr);
  spool::QueueState& state = state_of(entry);
  state = {};
  entry.id = ++last_id;
  const uint32_t size = std::min(real->size, most_slots);
  if (obstacle == nullptr) obstacle = entry.proxy.open(agent, real, size, entry.id, state);
  entry.real = real;
  entry.handle = obstacle == nullptr ? entry.proxy.facade() : real;
  entry.users = 1;
  entry.bypass_reported = false;

  const spool::QueueCreated created{.queue = entry.id,
                                    .mode = mode_of(entry),
                                    .agent = agent.handle,
                                    .ring = reinterpret_cast<uintptr_t>(real->ring),
                                    .hsa_id = real->id,
                                    .first_index = RealQueue{real}.write_index(),
                                    .size = entry.handle->size,
                                    .type = real->type};
  spool::write_event(spool::EventKind::kQueueCreated, created, obstacle != nullptr ? obstacle : "");
  copy_indices(entry);
  // Release: a collector that finds the slot in use finds its indices and the event.
  shared(state.queue).store(entry.id, kRelease);
  return entry.handle;
}

hsa::Status remove(hsa::Queue* queue, hsa::Status (*destroy)(hsa::Queue*)) {
  Entry* last_use = nullptr;
  {
    const Lock lock(mutex);
    if (Entry* entry = find_live(&Entry::handle, queue)) {
      queue = entry->real;
      if (--entry->users == 0) last_use = entry;
    }
  }
  // Unfinished packets are abandoned, as they are without us: nothing waits for the GPU.
  const bool can_dispose = last_use != nullptr && retire(*last_use);
  const hsa::Status status = destroy(queue);
  if (can_dispose) dispose(*last_use);
  return status;
}

void note_priority(hsa::Queue* queue, uint32_t priority) {
  const Lock lock(mutex);
  if (const Entry* entry = find_live(&Entry::handle, queue)) {
    spool::write_event(spool::EventKind::kQueuePriority, spool::QueuePriority{entry->id, priority});
  }
}

void watch_errors(void (*watcher)()) { error_watcher = watcher; }

bool needs_service() {
  const Lock lock(mutex);
  return lock && has_needed_service;
}

bool poll_all() {
  const Lock lock(mutex);
  bool soon = false;
  for (Entry& entry : used()) {
    if (entry.users == 0) continue;
    if (entry.is_proxied() && entry.proxy.poll()) soon = true;
    if (entry.is_proxied() && entry.proxy.was_served()) has_needed_service = true;
    copy_indices(entry);
  }
  return soon;
}

void visit_proxied(void (*visit)(const Progress&, void*), void* data) {
  const Lock lock(mutex);
  if (!lock) return;
  for (Entry& entry : used()) {
    if (entry.users == 0 || !entry.is_proxied()) continue;
    copy_indices(entry);
    const spool::QueueState& state = state_of(entry);
    visit({static_cast<size_t>(&entry - entries), entry.id, entry.handle->size, entry.handle->ring,
           state.reserved, state.submitted, state.consumed},
          data);
  }
}

void settle_all() {
  const Lock lock(mutex);
  if (!lock) return;
  for (Entry& entry : used()) {
    if (entry.users == 0) continue;
    if (entry.is_proxied()) entry.proxy.settle();
    copy_indices(entry);
    shared(state_of(entry).settled).store(1, kRelease);  // pairs with the collector's read
  }
}

void remove_all() {
  // No other thread may use the runtime now, and the service thread has ended.
  for (Entry& entry : used()) {
    if (std::exchange(entry.users, 0) > 0 && retire(entry)) dispose(entry);
  }
}

void forget_all() {
  mutex = {};
  for (Entry& entry : used()) new (&entry) Entry;
  used_entries = 0;
  last_id = 0;
  SimpleProxyQueue::forget_all();
}

}  // namespace rocproxy::registry
