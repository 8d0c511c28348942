#include "gpu/events.h"

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "gpu/memory.h"

namespace rocproxy::sim {

std::shared_ptr<Events::Event> Events::find(uint32_t id) const {
  return id < events_.size() ? events_[id] : nullptr;
}

int Events::create(kfd::CreateEvent& request) {
  // Signal events have the low ids, which are slots of the runtime's event page.
  const bool has_slot =
      request.event_type == kfd::EventType::kSignal || request.event_type == kfd::EventType::kDebug;
  const std::lock_guard lock(mutex_);
  uint32_t id = has_slot ? 1 : kfd::kSignalEventLimit;
  while (id < events_.size() && events_[id]) ++id;
  if (has_slot && id >= kfd::kSignalEventLimit) return ENOSPC;

  if (id >= events_.size()) events_.resize(id + 1);
  events_[id] = std::make_shared<Event>();
  events_[id]->type = request.event_type;
  events_[id]->auto_reset = request.auto_reset != 0;
  request.event_id = request.event_trigger_data = request.event_slot_index = id;
  // The runtime brings its own event page. It only checks that this offset is not 0.
  request.event_page_offset = has_slot ? Memory::kDoorbellBytes : 0;
  return 0;
}

void Events::fire(Event& event) {
  ++event.age;
  event.pending = !event.auto_reset || event.sleepers.empty();
  for (Sleeper* sleeper : event.sleepers) sleeper->wake.notify_one();
}

int Events::destroy(uint32_t id) {
  const std::lock_guard lock(mutex_);
  if (!find(id)) return EINVAL;
  fire(*events_[id]);
  events_[id].reset();
  return 0;
}

int Events::raise(uint32_t id) {
  const std::lock_guard lock(mutex_);
  if (!find(id)) return EINVAL;
  fire(*events_[id]);
  return 0;
}

int Events::reset(uint32_t id) {
  const std::lock_guard lock(mutex_);
  if (!find(id)) return EINVAL;
  events_[id]->pending = false;
  return 0;
}

void Events::raise_tagged(uint32_t tag) {
  constexpr uint32_t kShortTags = 1U << 8;
  constexpr uint32_t kLongTags = 1U << 24;
  tag %= kLongTags;
  const uint32_t stride = tag < kShortTags ? kShortTags : kLongTags;
  const std::lock_guard lock(mutex_);
  for (uint32_t id = tag; id < kfd::kSignalEventLimit; id += stride) {
    const auto event = find(id);
    if (event && event->type == kfd::EventType::kSignal) fire(*event);
  }
}

void Events::raise_memory_fault(const kfd::MemoryException& fault) {
  const std::lock_guard lock(mutex_);
  fault_ = fault;
  for (const auto& event : events_) {
    if (event && event->type == kfd::EventType::kMemory) fire(*event);
  }
}

Events::Watch Events::begin_watch(const kfd::EventData& data, Sleeper& sleeper) {
  const auto event = find(data.event_id);
  const bool raised_since_last_wait = event->type == kfd::EventType::kSignal &&
                                      data.last_event_age != 0 && data.last_event_age != event->age;
  const bool fired = event->pending || raised_since_last_wait;
  if (event->auto_reset) event->pending = false;
  event->sleepers.push_back(&sleeper);
  return {event, fired ? 0 : event->age};
}

void Events::end_watch(const Watch& watch, kfd::EventData& data, Sleeper& sleeper) const {
  std::erase(watch.event->sleepers, &sleeper);
  if (!watch.fired()) return;
  if (watch.event->type == kfd::EventType::kMemory) {
    data.memory_exception_data = fault_;
  } else if (watch.event->type == kfd::EventType::kSignal && data.last_event_age != 0) {
    data.last_event_age = watch.event->age;
  }
}

int Events::wait(kfd::WaitEvents& request) {
  const std::span list(request.events_ptr, request.num_events);
  std::unique_lock lock(mutex_);
  if (!std::ranges::all_of(list,
                           [&](const auto& data) { return find(data.event_id) != nullptr; })) {
    return EINVAL;
  }

  Sleeper sleeper;
  std::vector<Watch> watches;
  watches.reserve(list.size());
  for (const auto& data : list) watches.push_back(begin_watch(data, sleeper));

  const auto complete = [&] {
    return request.wait_for_all != 0 ? std::ranges::all_of(watches, &Watch::fired)
                                     : std::ranges::any_of(watches, &Watch::fired);
  };
  if (request.timeout == kfd::kWaitForever) {
    sleeper.wake.wait(lock, complete);
  } else if (request.timeout != 0) {
    sleeper.wake.wait_for(lock, std::chrono::milliseconds(request.timeout), complete);
  }
  request.wait_result = complete() ? kfd::WaitResult::kComplete : kfd::WaitResult::kTimeout;

  for (size_t i = 0; i < list.size(); ++i) end_watch(watches[i], list[i], sleeper);
  return 0;
}

}  // namespace rocproxy::sim
