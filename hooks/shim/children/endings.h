// How a process ended, found without signal handlers. Every way out but a signal leaves a mark in
// the spool, so a process that left none was killed. Its parent learns by which signal when it
// waits for it, and leaves an empty file named `<pid>-<signal>.killed` in the spool folder.
#pragma once

#include "rocproxy/spool.h"

namespace rocproxy::endings {

// Call it once the process has a spool. The header must stay mapped.
void watch(spool::Header& header);

// For a forked child, which in a new pid namespace can have the pid of its parent.
void forget();

// Keep one alive across a call of exec. It takes its mark back if the call returns.
class Exec {
 public:
  Exec() noexcept;
  Exec(const Exec&) = delete;
  Exec& operator=(const Exec&) = delete;
  ~Exec();

 private:
  bool is_marked_;
};

}  // namespace rocproxy::endings
