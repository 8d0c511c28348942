// Threads that help the caller with a batch of jobs, one for each further core.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

namespace rocproxy::sim::compute {

class Workers {
 public:
  // The job gets its own number and its thread's, which is 0 for the caller. It must not throw.
  using Job = std::function<void(size_t job, size_t thread)>;

  explicit Workers(size_t most_threads);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  // With the caller's.
  [[nodiscard]] size_t threads() const { return alive_.size(); }

  // Returns when all jobs have run. They are started in order.
  void run(size_t jobs, const Job& job);

 private:
  void start_missing();
  void serve(size_t thread);
  void work(std::unique_lock<std::mutex>& held, size_t thread);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<bool> alive_;  // a thread ends when it has been idle for long
  const Job* job_ = nullptr;
  size_t next_ = 0;
  size_t jobs_ = 0;
  bool closing_ = false;
  // Changed under the mutex. They are atomic so that a thread can spin briefly before it sleeps.
  std::atomic<size_t> unfinished_ = 0;
  std::atomic<size_t> batches_ = 0;
};

}  // namespace rocproxy::sim::compute
