// libc's ways to start a program, each of which passes our inheritance on. glibc's own calls among
// them do not come through here, so every one needs a hook.
//
// The exec functions run after vfork and in signal handlers: they use the stack, and take no lock.

#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "base/guest.h"
#include "base/next.h"
#include "children/endings.h"
#include "children/inheritance.h"
#include "children/loadable.h"

namespace rocproxy::children {
namespace {

constexpr const char* kShell = "/bin/sh";
constexpr const char* kSpawnVersion = "GLIBC_2.15";

using Strings = char* const*;
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                  Strings, Strings);

constinit Next<int(const char*, Strings)> next_execv("execv");
constinit Next<int(const char*, Strings)> next_execvp("execvp");
constinit Next<int(const char*, Strings, Strings)> next_execve("execve");
constinit Next<int(const char*, Strings, Strings)> next_execvpe("execvpe");
constinit Next<int(int, Strings, Strings)> next_fexecve("fexecve");
constinit Next<Spawn> next_spawn("posix_spawn", kSpawnVersion);
constinit Next<Spawn> next_spawnp("posix_spawnp", kSpawnVersion);
constinit Next<int(const char*)> next_system("system");
constinit Next<FILE*(const char*, const char*)> next_popen("popen");

[[gnu::constructor(101)]] void before_main() {
  const PreserveErrno preserve_errno;
  next_execv.find();
  next_execvp.find();
  next_execve.find();
  next_execvpe.find();
  next_fexecve.find();
  next_spawn.find();
  next_spawnp.find();
  take_inheritance();
}

// Calls `start` with the environment that the program needs, and returns its result.
template <typename Start>
int with_inheritance(const Program& program, char* const* given, Start start) {
  ChildEnvironment environment(given);
  if (launch().address.empty()) return start(given);
  const int error = errno;
  const Preloading preloading = preloading_into(program);
  errno = error;
  if (preloading == Preloading::kFails) environment.hide_libraries();
  if (!environment.needs_change()) return start(given);
  const int result =
      start(environment.build(alloca(environment.bytes()), preloading == Preloading::kWorks));
  // Our additions must not be what makes the arguments too long.
  const bool is_too_long = result == E2BIG || (result == -1 && errno == E2BIG);
  return is_too_long ? start(given) : result;
}

// Calls `start` with the arguments of an execl function as an array. `rest` is left after the null.
template <typename Start>
int with_array(const char* first, va_list& rest, Start start) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 0;
  for (const char* one = first; one != nullptr; one = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t at = 1; at <= count; ++at) arguments[at] = va_arg(rest, char*);
  return start(arguments);
}

// While any thread is in `system`, the process ignores the terminal's signals, as POSIX asks.
class IgnoredInterrupts {
 public:
  IgnoredInterrupts() {
    const Lock lock(mutex_);
    struct sigaction ignore = {};
    ignore.sa_handler = SIG_IGN;
    if (users_++ > 0) return;
    sigaction(SIGINT, &ignore, &interrupt_);
    sigaction(SIGQUIT, &ignore, &quit_);
  }
  IgnoredInterrupts(const IgnoredInterrupts&) = delete;
  IgnoredInterrupts& operator=(const IgnoredInterrupts&) = delete;
  ~IgnoredInterrupts() { release(); }

  // Does the destructor's work for a cancelled thread, since cancellation skips our destructors.
  static void release() {
    const Lock lock(mutex_);
    if (--users_ > 0) return;
    sigaction(SIGINT, &interrupt_, nullptr);
    sigaction(SIGQUIT, &quit_, nullptr);
  }

  // Which of SIGINT and SIGQUIT the program itself did not ignore.
  static sigset_t to_reset() {
    sigset_t signals;
    sigemptyset(&signals);
    if (interrupt_.sa_handler != SIG_IGN) sigaddset(&signals, SIGINT);
    if (quit_.sa_handler != SIG_IGN) sigaddset(&signals, SIGQUIT);
    return signals;
  }

  static void after_fork() { mutex_ = {}; }

 private:
  static constinit inline Mutex mutex_;
  static inline int users_ = 0;
  static inline struct sigaction interrupt_;
  static inline struct sigaction quit_;
};

void end_shell(void* shell) {
  const PreserveErrno preserve_errno;
  const pid_t child = *static_cast<pid_t*>(shell);
  kill(child, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  IgnoredInterrupts::release();
}

// Returns the shell's status. As in libc's `system`, the thread can be cancelled here.
int await_shell(pid_t child) {
  int status = 0;
  pthread_cleanup_push(end_shell, &child);
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child) status = -1;
  pthread_cleanup_pop(0);
  return status;
}

// `system`, but through our posix_spawn. libc's takes `environ`, which we cannot replace for as
// long as a command runs.
int run_in_shell(const char* command) {
  const IgnoredInterrupts ignored;
  const sigset_t to_reset = IgnoredInterrupts::to_reset();
  sigset_t child_signal;
  sigset_t mask;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &child_signal, &mask);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setsigdefault(&attributes, &to_reset);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const char* arguments[] = {"sh", "-c", command, nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, kShell, nullptr, &attributes, const_cast<char**>(arguments), environ);
  posix_spawnattr_destroy(&attributes);
  const int status = error == 0 ? await_shell(child) : W_EXITCODE(127, 0);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  return status;
}

// popen returns as soon as the shell has started, so `environ` is replaced for that moment.
constinit Mutex replacing_environ;
std::atomic<bool> is_environ_replaced;
char** given_environ = nullptr;

// Another thread may have been in `system` or `popen`, and is gone.
void after_fork() {
  if (is_environ_replaced.exchange(false)) environ = given_environ;
  replacing_environ = {};
  IgnoredInterrupts::after_fork();
}

[[gnu::constructor]] void watch_forks() { pthread_atfork(nullptr, nullptr, after_fork); }

FILE* open_pipe(const char* command, const char* mode) {
  // Never freed, because another thread's getenv may still be reading it.
  static void* memory = nullptr;
  static size_t capacity = 0;
  FILE* pipe = nullptr;
  int error = ENOMEM;
  if (const Lock lock(replacing_environ); lock) {
    ChildEnvironment environment(environ);
    if (memory == nullptr || environment.bytes() > capacity) {
      capacity = 2 * environment.bytes();
      memory = std::malloc(capacity);
    }
    given_environ = environ;
    is_environ_replaced = true;
    const bool can_preload = preloading_into({AT_FDCWD, kShell}) == Preloading::kWorks;
    if (memory != nullptr) environ = environment.build(memory, can_preload);
    pipe = next_popen(command, mode);
    error = errno;
    environ = given_environ;
    is_environ_replaced = false;
  }
  errno = error;
  return pipe;
}

}  // namespace
}  // namespace rocproxy::children

using namespace rocproxy::children;

#pragma GCC visibility push(default)
extern "C" {

char* getenv(const char* name) noexcept { return look_up(name); }

int execve(const char* path, char* const* arguments, char* const* given) noexcept {
  const rocproxy::endings::Exec leaving;
  return with_inheritance({AT_FDCWD, path}, given, [&](char* const* environment) {
    return next_execve(path, arguments, environment);
  });
}

int execvpe(const char* file, char* const* arguments, char* const* given) noexcept {
  const rocproxy::endings::Exec leaving;
  return with_inheritance({AT_FDCWD, file, true}, given, [&](char* const* environment) {
    return next_execvpe(file, arguments, environment);
  });
}

int fexecve(int file, char* const* arguments, char* const* given) noexcept {
  const rocproxy::endings::Exec leaving;
  return with_inheritance({file, ""}, given, [&](char* const* environment) {
    return next_fexecve(file, arguments, environment);
  });
}

// glibc has it from 2.34 only, so this makes the system call itself.
int execveat(int folder, const char* path, char* const* arguments, char* const* given,
             int flags) noexcept {
  const rocproxy::endings::Exec leaving;
  return with_inheritance({folder, path}, given, [&](char* const* environment) {
    return static_cast<int>(syscall(SYS_execveat, folder, path, arguments, environment, flags));
  });
}

int execv(const char* path, char* const* arguments) noexcept {
  const rocproxy::endings::Exec leaving;
  return with_inheritance({AT_FDCWD, path}, environ, [&](char* const* environment) {
    return environment == environ ? next_execv(path, arguments)
                                  : next_execve(path, arguments, environment);
  });
}

int execvp(const char* file, char* const* arguments) noexcept {
  const rocproxy::endings::Exec leaving;
  return with_inheritance({AT_FDCWD, file, true}, environ, [&](char* const* environment) {
    return environment == environ ? next_execvp(file, arguments)
                                  : next_execvpe(file, arguments, environment);
  });
}

int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_array(first, rest, [&](char** all) { return execv(path, all); });
  va_end(rest);
  return result;
}

int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_array(first, rest, [&](char** all) { return execvp(file, all); });
  va_end(rest);
  return result;
}

int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result =
      with_array(first, rest, [&](char** all) { return execve(path, all, va_arg(rest, char**)); });
  va_end(rest);
  return result;
}

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const* arguments, char* const* given) {
  return with_inheritance({AT_FDCWD, path}, given, [&](char* const* environment) {
    return next_spawn(child, path, actions, attributes, arguments, environment);
  });
}

int posix_spawnp(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const* arguments, char* const* given) {
  return with_inheritance({AT_FDCWD, file, true}, given, [&](char* const* environment) {
    return next_spawnp(child, file, actions, attributes, arguments, environment);
  });
}

int system(const char* command) {
  const bool is_usual = command == nullptr || !ChildEnvironment(environ).needs_change();
  return is_usual ? next_system(command) : run_in_shell(command);
}

FILE* popen(const char* command, const char* mode) {
  const bool is_usual = !is_environ_replaced && !ChildEnvironment(environ).needs_change();
  return is_usual ? next_popen(command, mode) : open_pipe(command, mode);
}
}
#pragma GCC visibility pop
