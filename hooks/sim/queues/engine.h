// The thread that stands in for every GPU's packet processors and copy engines.
//
// A doorbell is a plain store, so the thread has to poll. It does so by short sleeps and never
// spins or yields: the scheduler lets a thread that uses little time interrupt a spinning program,
// but makes one that has used up its share wait for milliseconds. The sleeps grow while nothing
// happens, and a program that goes to sleep on an event cuts them short.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "queues/queue.h"

namespace rocproxy::sim {

class Engine {
 public:
  explicit Engine(Hardware& hardware) : hardware_(hardware) {}

  // The engine's lock. While it is held no queue is served, so memory and queues may change.
  [[nodiscard]] std::unique_lock<std::mutex> lock();

  // These need the lock. A queue's id is also its doorbell's slot.
  [[nodiscard]] std::optional<uint32_t> free_id() const;
  [[nodiscard]] bool add(uint32_t id, std::unique_ptr<Queue> queue);
  bool remove(uint32_t id) { return queues_.erase(id) != 0; }
  [[nodiscard]] Queue* find(uint32_t id) const;
  [[nodiscard]] bool has_aql_queue(unsigned gpu, size_t size) const;

  // Serves the queues on the calling thread, until all that is left waits for the host. It sleeps
  // while kernels take their time. Returns whether a queue awaits the runtime. The caller must not
  // hold the lock.
  [[nodiscard]] bool settle();

  // Ends the current sleep. Needs no lock.
  void wake();

 private:
  struct Round {
    bool worked = false;
    bool awaits_runtime = false;
    bool polls_memory = false;
    Ticks due = Queue::kNever;  // when the first running kernel ends

    [[nodiscard]] bool is_idle() const { return !worked && due == Queue::kNever; }
  };

  void run();
  std::optional<Round> next_round();
  Round serve_all();
  void report(const PageFault& fault, unsigned gpu);
  void sleep(std::chrono::nanoseconds duration);

  Hardware& hardware_;

  std::mutex turnstile_;  // held while waiting for `mutex_`, which a busy engine would never yield
  std::mutex mutex_;
  std::map<uint32_t, std::unique_ptr<Queue>> queues_;
  bool running_ = false;  // the thread lives only while there are queues
  bool faulted_ = false;
  uint64_t idle_rounds_ = 0;
  bool awaits_runtime_ = false;  // in the last of them

  std::mutex sleep_mutex_;
  std::condition_variable alarm_;
  bool woken_ = false;
};

}  // namespace rocproxy::sim
