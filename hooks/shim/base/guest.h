// Lets code run on the program's threads without disturbing them: it keeps errno, cannot be
// cancelled, and neither deadlocks nor throws. Not for the submit path.
#pragma once

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace rocproxy {

// While it lives, our system calls neither change the thread's errno nor let it be cancelled.
class PreserveErrno {
 public:
  PreserveErrno() : errno_(errno) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  PreserveErrno(const PreserveErrno&) = delete;
  PreserveErrno& operator=(const PreserveErrno&) = delete;
  ~PreserveErrno() {
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = errno_;
  }

 private:
  int errno_;
  int cancel_state_ = 0;
};

struct Mutex {
  pthread_mutex_t native = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
};

// Holds a mutex, and is false if this thread held it already. That happens when a signal handler
// calls exit in the middle of our work; giving up is then better than a deadlock.
class Lock {
 public:
  explicit Lock(Mutex& mutex) : mutex_(mutex), held_(pthread_mutex_lock(&mutex.native) == 0) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (held_) pthread_mutex_unlock(&mutex_.native);
  }
  explicit operator bool() const { return held_; }

 private:
  PreserveErrno preserve_errno_;
  Mutex& mutex_;
  bool held_;
};

// For memory that another thread may free: 0 if it is gone.
inline uintptr_t load_through_kernel(uintptr_t address) {
  uintptr_t value = 0;
  const iovec into{&value, sizeof value};
  const iovec from{reinterpret_cast<void*>(address), sizeof value};
  return process_vm_readv(getpid(), &into, 1, &from, 1, 0) == sizeof value ? value : 0;
}

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};
template <typename T>
using Buffer = std::unique_ptr<T[], Free>;

// Zeroed memory; null when there is none, where `new` would end the program.
template <typename T>
Buffer<T> try_allocate(size_t count) {
  return Buffer<T>(static_cast<T*>(std::calloc(count, sizeof(T))));
}

}  // namespace rocproxy
