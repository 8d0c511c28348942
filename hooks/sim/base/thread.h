// Threads of the simulator's own, inside the traced program.
#pragma once

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <thread>

namespace rocproxy::sim {

// Runs `work` on a detached thread. False if there can be no further thread.
inline bool start_thread(auto work) {
  // The thread inherits a full mask, so that it takes none of the program's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = true;
  try {
    std::thread(work).detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

}  // namespace rocproxy::sim
