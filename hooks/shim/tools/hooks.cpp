#include "tools/hooks.h"

#include <algorithm>
#include <new>

#include "base/settings.h"
#include "hsa/api.h"
#include "spool/events.h"
#include "tools/doorbell.h"
#include "tools/hardware_queue.h"

namespace rocproxy::tools {
namespace {

// The slot that calls of `function` now go to, beneath the shim's hooks.
template <hsa::Table T, size_t Slot, typename Signature>
auto& saved(const hsa::Function<T, Slot, Signature>& /*function*/) {
  return hsa::detail::saved[T][Slot];
}

template <auto& function>
using PointerTo = typename std::remove_reference_t<decltype(function)>::Pointer;

// What `function` called before a hook in this file took its place.
template <auto& function>
PointerTo<function> replaced = nullptr;

template <auto& function>
void remember() {
  replaced<function> = reinterpret_cast<PointerTo<function>>(saved(function));
}

// The core table has had one layout in all releases.
template <auto& function>
PointerTo<function> in_table(hsa::TableVersion& core) {
  void*& slot = reinterpret_cast<void**>(&core + 1)[function.kSlot];
  return reinterpret_cast<PointerTo<function>>(shared(slot).load(kRelaxed));  // a tool may patch it
}

bool is_hooked_beneath = false;
hsa::TableVersion* core_table = nullptr;
PointerTo<hsa::queue_load_write_index_relaxed> our_write_index_hook = nullptr;

// Whether the queues that this thread is creating got our handler before any other.
constinit thread_local bool was_first = false;

// A look-up may race with the end of another queue, so these are reused but never freed.
std::atomic<const hsa::Queue*> keys[spool::kMaxQueues];
constinit InterceptQueue queues[spool::kMaxQueues];
std::atomic<size_t> used_keys{0};

// Acquire: both pair with `add`.
InterceptQueue* find(const hsa::Queue* real) {
  const size_t used = used_keys.load(kAcquire);
  for (size_t at = 0; at < used; ++at) {
    if (keys[at].load(kAcquire) == real) return &queues[at];
  }
  return nullptr;
}

void handle_packets(const hsa::Packet* packets, uint64_t count, uint64_t first, void* real,
                    PacketWriter write) {
  InterceptQueue* queue = find(static_cast<hsa::Queue*>(real));
  queue != nullptr ? queue->pass_on({packets, count}, first, write) : write(packets, count);
}

hsa::Status create_intercept(hsa::Agent agent, uint32_t size, uint32_t type,
                             hsa::QueueErrorCallback callback, void* data, uint32_t private_bytes,
                             uint32_t group_bytes, hsa::Queue** created) {
  const hsa::Status status = replaced<hsa::amd_queue_intercept_create>(
      agent, size, type, callback, data, private_bytes, group_bytes, created);
  if (status == hsa::kSuccess) {
    was_first = replaced<hsa::amd_queue_intercept_register>(
                    *created, reinterpret_cast<void*>(handle_packets), *created) == hsa::kSuccess;
  }
  return status;
}

// A profiler destroys its signal for a kernel as soon as that has finished.
hsa::Status destroy_signal(hsa::Signal signal) {
  timing::program_signals::before_destroy(signal);
  return replaced<hsa::signal_destroy>(signal);
}

template <auto& next>
uint64_t load_read_index(const hsa::Queue* real) {
  InterceptQueue* queue = find(real);
  return queue != nullptr ? queue->read_index() : replaced<next>(real);
}

// From here on, every part of the shim that asks for a real queue's read index gets the GPU's.
template <auto& function>
void redirect_read_index() {
  auto* ours = reinterpret_cast<void*>(load_read_index<function>);
  if (saved(function) == ours) return;
  remember<function>();
  shared(saved(function)).store(ours, kRelease);  // after `remember`, for other queues' threads
}

InterceptQueue* add(hsa::Agent gpu, hsa::Queue& real, uint32_t id) {
  hsa::AmdQueue* hardware = hardware_queue_behind(real);
  // There is a key for each queue that can be proxied.
  const auto key = std::ranges::find_if(keys, [](auto& one) { return !one.load(kAcquire); });
  const size_t at = key - keys;
  if (hardware == nullptr || !queues[at].open(real, *hardware, was_first)) return nullptr;
  if (settings().timing && was_first) queues[at].start_timing(gpu, id);
  key->store(&real, kRelease);
  used_keys.store(std::max(used_keys.load(kRelaxed), at + 1), kRelease);
  redirect_read_index<hsa::queue_load_read_index_relaxed>();
  redirect_read_index<hsa::queue_load_read_index_scacquire>();
  return &queues[at];
}

}  // namespace

void hook_beneath(const hsa::RootTable& root) {
  if (is_hooked_beneath || !hsa::adopt_tables(root)) return;
  is_hooked_beneath = true;
  remember<hsa::amd_queue_intercept_create>();
  remember<hsa::amd_queue_intercept_register>();
  remember<hsa::signal_destroy>();
  hsa::amd_queue_intercept_create.hook(create_intercept);
  if (settings().timing) hsa::signal_destroy.hook(destroy_signal);
}

void note_hooks(const hsa::RootTable& root) {
  core_table = root.core;
  our_write_index_hook = in_table<hsa::queue_load_write_index_relaxed>(*core_table);
}

void forget_hooks() { is_hooked_beneath = false; }

bool has_taken_write_index() {
  return in_table<hsa::queue_load_write_index_relaxed>(*core_table) != our_write_index_hook;
}

void ring_from_above(hsa::Signal doorbell, uint64_t index) {
  in_table<hsa::signal_store_screlease> (*core_table)(doorbell, static_cast<int64_t>(index));
}

void before_create() { was_first = false; }

Interception follow(hsa::Agent gpu, hsa::Queue& real, uint32_t id) {
  if (is_doorbell_kind(doorbell_of(real).kind)) return {};
  // The runtime refuses a handler for any other kind of queue.
  if (!was_first && hsa::amd_queue_intercept_register(
                        &real, reinterpret_cast<void*>(handle_packets), &real) != hsa::kSuccess) {
    return {};
  }
  InterceptQueue* queue = add(gpu, real, id);
  if (queue == nullptr) {
    spool::write_fact(spool::FactKey::kToolNote,
                      "Another profiler intercepts the queues, and rocproxy cannot see how far the "
                      "GPU has read them. Depth and GPU times are unknown, and a packet that is "
                      "shown as consumed may not have run. Run without that profiler.");
  } else if (settings().timing && !was_first) {
    spool::write_fact(spool::FactKey::kToolNote,
                      "Packets have no GPU times, because a profiler that was loaded before "
                      "rocproxy intercepts their queue and may move their signals. Name it in "
                      "HSA_TOOLS_LIB before rocproxy starts, or run without it.");
  }
  return {.is_intercepted = true, .queue = queue};
}

void stop_following(InterceptQueue& queue) {
  queue.close();
  keys[&queue - queues].store(nullptr, kRelease);  // pairs with `add`, which reuses the queue
}

void forget_queues() {
  // Relaxed: one thread is left.
  const size_t used = used_keys.exchange(0, kRelaxed);
  for (size_t at = 0; at < used; ++at) {
    keys[at].store(nullptr, kRelaxed);
    new (&queues[at]) InterceptQueue;
  }
}

}  // namespace rocproxy::tools
