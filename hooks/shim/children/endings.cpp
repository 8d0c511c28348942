#include "children/endings.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/atomic.h"
#include "base/guest.h"
#include "base/next.h"
#include "base/settings.h"

// Signal handlers and the children of vfork call these functions, so none may lock or allocate.
namespace rocproxy::endings {
namespace {

using spool::Ending;

spool::Header* watched_header = nullptr;
std::atomic<pid_t> watched_pid{0};

// Null in a child, which has its parent's state, but not its spool.
spool::Header* own_header() {
  const pid_t pid = watched_pid.load(kAcquire);  // pairs with `watch`
  return pid != 0 && pid == getpid() ? watched_header : nullptr;
}

// False, with no change, unless the ending is `from`.
bool mark(Ending ending, Ending from = Ending::kUnknown) {
  spool::Header* header = own_header();
  // Relaxed: the collector reads it once the process is gone.
  return header != nullptr &&
         shared(header->ending).compare_exchange_strong(from, ending, kRelaxed);
}

// Also for a process that only pushes ranges, and so has no other exit handler of ours.
void mark_exit(int status, void* /*unused*/) {
  if (spool::Header* header = own_header()) header->exit_status = status & 0xff;
  mark(Ending::kExited);
}

void note_killed(pid_t child, int signal) {
  if (!is_tracing()) return;
  const PreserveErrno preserve_errno;
  constexpr size_t kMostDigits = 11;
  // Small, because a signal handler may have little stack.
  char name[2 * kMostDigits + sizeof "-.killed"];
  char* end = std::to_chars(name, name + kMostDigits, child).ptr;
  *end++ = '-';
  end = std::to_chars(end, end + kMostDigits, signal).ptr;
  std::memcpy(end, ".killed", sizeof ".killed");
  const int folder = open(settings().spool_folder, O_PATH | O_CLOEXEC);
  if (folder < 0) return;
  const int file = openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file >= 0) close(file);
  close(folder);
}

// Calls `wait` with a place for the status, even if the program wants none.
template <typename Wait>
pid_t reap(int* status, Wait wait) {
  int own = 0;
  if (status == nullptr) status = &own;
  const pid_t child = wait(status);
  if (child > 0 && WIFSIGNALED(*status)) note_killed(child, WTERMSIG(*status));
  return child;
}

constinit Next<void(int)> next_exit{"_exit"};
constinit Next<pid_t(int*)> next_wait{"wait"};
constinit Next<pid_t(int*, int, rusage*)> next_wait3{"wait3"};
constinit Next<pid_t(pid_t, int*, int, rusage*)> next_wait4{"wait4"};
constinit Next<int(idtype_t, id_t, siginfo_t*, int)> next_waitid{"waitid"};
constinit Next<pid_t(pid_t, int*, int)> next_waitpid{"waitpid"};

[[gnu::constructor]] void look_up_before_main() {
  next_exit.find();
  next_wait.find();
  next_wait3.find();
  next_wait4.find();
  next_waitid.find();
  next_waitpid.find();
}

[[noreturn]] void leave(int status) {
  mark(Ending::kLeft);
  next_exit(status);
  __builtin_unreachable();
}

}  // namespace

void watch(spool::Header& header) {
  watched_header = &header;
  // A forked child has inherited the handlers.
  if (watched_pid.exchange(getpid(), kRelease) != 0) return;
  on_exit(mark_exit, nullptr);
  at_quick_exit([] { mark(Ending::kLeft); });
}

// No process has the pid -1, and `watch` still sees that the handlers are there.
void forget() {
  if (watched_pid.load(kRelaxed) != 0) watched_pid.store(-1, kRelaxed);
}

Exec::Exec() noexcept : is_marked_(mark(Ending::kExeced)) {}

Exec::~Exec() {
  if (is_marked_) mark(Ending::kUnknown, Ending::kExeced);
}

}  // namespace rocproxy::endings

namespace endings = rocproxy::endings;

// The names are libc's, and its headers give the parameters reserved ones.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void _exit(int status) { endings::leave(status); }

void _Exit(int status) noexcept { endings::leave(status); }

pid_t wait(int* status) { return endings::reap(status, endings::next_wait.find()); }

pid_t waitpid(pid_t pid, int* status, int options) {
  return endings::reap(status,
                       [&](int* place) { return endings::next_waitpid(pid, place, options); });
}

pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return endings::reap(status,
                       [&](int* place) { return endings::next_wait3(place, options, usage); });
}

pid_t wait4(pid_t pid, int* status, int options, rusage* usage) noexcept {
  return endings::reap(status,
                       [&](int* place) { return endings::next_wait4(pid, place, options, usage); });
}

int waitid(idtype_t kind, id_t id, siginfo_t* child, int options) {
  const int result = endings::next_waitid(kind, id, child, options);
  if (result == 0 && child != nullptr && child->si_pid > 0 &&
      (child->si_code == CLD_KILLED || child->si_code == CLD_DUMPED)) {
    endings::note_killed(child->si_pid, child->si_status);
  }
  return result;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
