// The driver's events, on which the runtime's threads sleep until a GPU raises one.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "abi/kfd.h"

namespace rocproxy::sim {

// Any thread may call any method. Those that return int give 0 or an errno value.
class Events {
 public:
  int create(kfd::CreateEvent& request);
  int destroy(uint32_t id);
  int raise(uint32_t id);
  int reset(uint32_t id);
  int wait(kfd::WaitEvents& request);

  // Raises every signal event that a wave's interrupt may mean. Its tag has the low 24 bits of the
  // event's id, or with older device libraries only the low 8.
  void raise_tagged(uint32_t tag);
  // Raises every memory event, whose waiters learn of `fault`.
  void raise_memory_fault(const kfd::MemoryException& fault);

 private:
  // One thread inside wait().
  struct Sleeper {
    std::condition_variable wake;
  };

  struct Event {
    kfd::EventType type = kfd::EventType::kSignal;
    bool auto_reset = false;
    bool pending = false;  // raised, and not yet reset or taken by a waiter
    uint64_t age = 1;      // grows each time that it is raised
    std::vector<Sleeper*> sleepers;
  };

  // One event of a wait. It has fired once the event's age differs from `age_before`.
  struct Watch {
    std::shared_ptr<Event> event;  // outlives a destroy() during the wait
    uint64_t age_before;
    [[nodiscard]] bool fired() const { return event->age != age_before; }
  };

  [[nodiscard]] std::shared_ptr<Event> find(uint32_t id) const;
  static void fire(Event& event);
  Watch begin_watch(const kfd::EventData& data, Sleeper& sleeper);
  void end_watch(const Watch& watch, kfd::EventData& data, Sleeper& sleeper) const;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Event>> events_;  // by id; null where free
  kfd::MemoryException fault_{};
};

}  // namespace rocproxy::sim
