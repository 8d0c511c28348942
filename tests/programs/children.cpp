// children send COUNT: sends COUNT packets.
// children setuid-before COUNT, setuid-after COUNT: becomes nobody before or after hsa_init.
// children clearenv COUNT: clears its own environment before hsa_init.
// children cancel: cancels a thread that is in `system`, and exits with 0 if that worked.
// children start WAY COMMAND: runs a shell command by one of libc's ways, with an environment that
//   holds only KEPT=1 and LD_LIBRARY_PATH, and exits with its status.
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hsa_program.h"

using namespace program;

namespace {

void become_nobody() {
  if (setgid(65534) != 0 || setuid(65534) != 0) std::exit(1);
}

// Keeps what chooses the ROCm version.
void clear_environment() {
  const char* found = std::getenv("LD_LIBRARY_PATH");
  const std::string libraries = found != nullptr ? found : "";
  clearenv();
  setenv("KEPT", "1", 1);
  if (!libraries.empty()) setenv("LD_LIBRARY_PATH", libraries.c_str(), 1);
}

void exec_by(const std::string& way, char** shell) {
  if (way == "execve") execve("/bin/sh", shell, environ);
  if (way == "execv") execv("/bin/sh", shell);
  if (way == "execvp") execvp("sh", shell);
  if (way == "execvpe") execvpe("sh", shell, environ);
  if (way == "execl") execl("/bin/sh", "sh", "-c", shell[2], nullptr);
  if (way == "execlp") execlp("sh", "sh", "-c", shell[2], nullptr);
  if (way == "execle") execle("/bin/sh", "sh", "-c", shell[2], nullptr, environ);
  if (way == "fexecve") fexecve(open("/bin/sh", O_RDONLY | O_CLOEXEC), shell, environ);
  if (way == "execveat") execveat(AT_FDCWD, "/bin/sh", shell, environ, 0);
}

int start_by(const std::string& way, char* command) {
  if (way == "system") return std::system(command);
  if (way == "popen") return pclose(popen(command, "w"));
  char* shell[] = {const_cast<char*>("sh"), const_cast<char*>("-c"), command, nullptr};
  pid_t child = 0;
  if (way == "posix_spawn") {
    posix_spawn(&child, "/bin/sh", nullptr, nullptr, shell, environ);
  } else if (way == "posix_spawnp") {
    posix_spawnp(&child, "sh", nullptr, nullptr, shell, environ);
  } else if ((child = vfork()) == 0) {
    exec_by(way, shell);
    _exit(127);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

bool can_cancel_system() {
  int started[2];
  if (pipe(started) != 0) return false;
  std::string command = "echo >&" + std::to_string(started[1]) + "; exec /bin/sleep 60";
  const auto run = [](void* text) {
    return std::system(static_cast<char*>(text)) ? text : nullptr;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, run, command.data());
  char line = 0;
  void* result = nullptr;
  return read(started[0], &line, 1) == 1 && pthread_cancel(thread) == 0 &&
         pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED;
}

}  // namespace

int main(int, char** argv) {
  const std::string mode = argv[1];
  if (mode == "start" || mode == "clearenv" || mode == "cancel") clear_environment();
  if (mode == "cancel") return can_cancel_system() ? 0 : 1;
  if (mode == "start") return WEXITSTATUS(start_by(argv[2], argv[3]));
  if (mode == "setuid-before") become_nobody();
  const hsa_agent_t gpu = start();
  if (mode == "setuid-after") become_nobody();
  hsa_queue_t* queue = make_queue(gpu, 4096);
  for (int left = std::atoi(argv[2]); left > 1; --left) submit(queue, barrier());
  finish(queue);
}
