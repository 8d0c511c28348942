// The `rocproxy` command. It starts `_rocproxy`, the Python script that pip puts beside it.
//
// Python ignores SIGPIPE and SIGXFSZ before any of our code runs, and forgets how they were set.
// A traced program must inherit them as our caller left them, so this program looks first. It
// names those that are ignored in a variable, which rocproxy/runner/program.py reads.

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kFailed = 125;  // the status of `rocproxy trace` when rocproxy itself fails
constexpr const char* kVariable = "ROCPROXY_IGNORED_SIGNALS";
constexpr char kScript[] = "_rocproxy";

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void note_ignored_signals() {
  char names[sizeof "SIGPIPE SIGXFSZ"];
  std::snprintf(names, sizeof names, "%s %s", is_ignored(SIGPIPE) ? "SIGPIPE" : "",
                is_ignored(SIGXFSZ) ? "SIGXFSZ" : "");
  setenv(kVariable, names, 1);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  // The resolved path, because pipx and uv put a link to this program on PATH.
  char script[PATH_MAX + sizeof kScript] = {};
  if (readlink("/proc/self/exe", script, PATH_MAX) < 0) {
    std::fprintf(stderr, "rocproxy: Cannot read /proc/self/exe: %s. Mount /proc.\n",
                 std::strerror(errno));
    return kFailed;
  }
  std::memcpy(std::strrchr(script, '/') + 1, kScript, sizeof kScript);
  note_ignored_signals();
  execv(script, arguments);
  std::fprintf(stderr, "rocproxy: Cannot start %s: %s. Reinstall rocproxy with pip.\n", script,
               std::strerror(errno));
  return kFailed;
}
