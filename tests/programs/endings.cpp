// endings ENDING: sends packets, then ends in that way without waiting for the GPU.
// endings each ENDING...: does each in a child, and prints its pid and how it ended.
// endings kills COUNT SEED: kills children at random moments, and prints how many died of it.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "hsa_program.h"

using namespace program;

namespace {

// Packets carry their number, so that one in the wrong place shows.
void send(hsa_queue_t* queue, uint64_t count) {
  for (uint64_t number = 0; number < count; ++number) {
    auto packet = barrier();
    packet.reserved2 = number;
    submit(queue, packet);
  }
}

int wait_for(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

template <typename Work>
pid_t in_child(Work work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    work();
    std::exit(0);
  }
  return child;
}

void say_and_wait(const char* word) {
  std::puts(word);
  std::fflush(stdout);
  std::getchar();
}

void raise_again(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void end(const std::string& how) {
  hsa_queue_t* queue = make_queue(start());
  send(queue, 100);
  if (how == "exit") std::exit(3);
  if (how == "_exit") _exit(4);
  if (how == "thread-exit") std::thread([] { std::exit(5); }).join();
  if (how == "abort") std::abort();
  if (how == "segv") *static_cast<volatile int*>(nullptr) = 0;
  if (how == "kill") std::raise(SIGKILL);
  if (how == "reraise") {
    std::signal(SIGTERM, raise_again);
    std::raise(SIGTERM);
  }
  if (how == "exec") execl("/proc/self/exe", "endings", "exit", nullptr);
  if (how == "fork") {
    const int status = wait_for(in_child([] { _exit(6); }));
    send(queue, 50);
    std::exit(status);
  }
  if (how == "restart" || how == "restart-in-child") {
    finish(queue);
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
    if (how == "restart") end("exit");
    std::exit(wait_for(in_child([] { end("_exit"); })));
  }
  if (how == "chdir" && chdir("/") == 0) send(queue, 10000);
  if (how == "linger") {  // sends more after a line of input
    std::signal(SIGINT, SIG_IGN);
    say_and_wait("waiting");
    send(queue, 10000);
  }
  if (how == "stream") {  // 1,000 packets for each line of input
    say_and_wait("waiting");
    for (; std::feof(stdin) == 0; std::getchar()) send(queue, 1000);
  }
  finish(queue);
}

// Most die while two threads share a ring, and one in eight while it starts the runtime.
bool kill_at_random(std::mt19937& random) {
  int ready[2];
  if (pipe(ready) != 0) return false;
  const pid_t child = in_child([&] {
    hsa_queue_t* queue = make_queue(start());
    std::thread other(send, queue, UINT64_MAX);
    send(queue, 1);
    close(ready[1]);
    send(queue, UINT64_MAX);
  });
  close(ready[1]);
  char nothing = 0;
  const bool early = random() % 8 == 0;
  if (!early && read(ready[0], &nothing, 1) != 0) return false;
  close(ready[0]);
  usleep(random() % (early ? 20000 : 4000));
  kill(child, SIGKILL);
  return wait_for(child) == -SIGKILL;
}

}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  const std::string mode = argv[1];
  if (mode == "each") {
    for (int i = 2; i < argc; ++i) {
      const pid_t child = in_child([&] { end(argv[i]); });
      std::printf("%d %d\n", child, wait_for(child));
    }
  } else if (mode == "kills") {
    std::mt19937 random(std::atoi(argv[3]));
    int killed = 0;
    for (int left = std::atoi(argv[2]); left > 0; --left) killed += kill_at_random(random) ? 1 : 0;
    std::printf("%d\n", killed);
  } else {
    end(mode);
  }
}
