// Keeps a process that enters another network namespace in touch with the launcher.

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <string_view>

#include "base/next.h"
#include "children/inheritance.h"
#include "children/launcher.h"

namespace rocproxy::children {
namespace {

constexpr long kCloseRange = 436;  // SYS_close_range, which older headers lack

constinit Next<int(int)> next_unshare("unshare");
constinit Next<int(int, int)> next_setns("setns");
constinit Next<int(int (*)(void*), void*, int, void*, ...)> next_clone("clone");

void before_entering(int namespaces) {
  if ((namespaces & CLONE_NEWNET) != 0) keep_connection(launch());
}

int close_all(unsigned first, unsigned last, int flags) {
  return static_cast<int>(syscall(kCloseRange, first, last, flags));
}

// After `take_inheritance`. Bubblewrap makes its namespaces by a raw system call, which no hook
// sees.
[[gnu::constructor(102)]] void prepare_namespace_hooks() {
  next_unshare.find();
  next_setns.find();
  next_clone.find();
  if (std::string_view(program_invocation_short_name) == "bwrap") keep_connection(launch());
}

}  // namespace
}  // namespace rocproxy::children

using namespace rocproxy::children;

#pragma GCC visibility push(default)
extern "C" {

int unshare(int flags) noexcept {
  before_entering(flags);
  return next_unshare(flags);
}

int setns(int descriptor, int kinds) noexcept {
  before_entering(kinds != 0 ? kinds : CLONE_NEWNET);  // 0 stands for any kind
  return next_setns(descriptor, kinds);
}

int clone(int (*start)(void*), void* stack, int flags, void* argument, ...) noexcept {
  va_list rest;
  va_start(rest, argument);
  auto* parent_tid = va_arg(rest, pid_t*);
  auto* tls = va_arg(rest, void*);
  auto* child_tid = va_arg(rest, pid_t*);
  va_end(rest);
  before_entering(flags);
  return next_clone(start, stack, flags, argument, parent_tid, tls, child_tid);
}

// Python's subprocess closes every descriptor that it does not know of, between vfork and exec.
int close_range(unsigned first, unsigned last, int flags) noexcept {
  const int error = errno;
  const int connection = kept_connection(launch());
  errno = error;
  const auto kept = static_cast<unsigned>(connection);
  if (connection < 0 || kept < first || kept > last) return close_all(first, last, flags);
  if (kept > first && close_all(first, kept - 1, flags) != 0) return -1;
  return kept < last ? close_all(kept + 1, last, flags) : 0;
}
}
#pragma GCC visibility pop
