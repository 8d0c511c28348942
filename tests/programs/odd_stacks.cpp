// Sends dispatches from stacks that are hard to walk. Each has a grid of its own.
// The arguments are four builds of stack_library.c; the last is moved onto the third.
#include <alloca.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "hsa_program.h"

// Keeps a function's name, and with the empty `asm` after its last call, its frame.
#define FRAME extern "C" [[gnu::noipa]] void

hsa_queue_t* queue;
uint64_t kernel;

FRAME post(unsigned grid) {
  errno = EDOM;
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  if (errno != EDOM) std::exit(2);
  program::publish(queue, index, program::dispatch(kernel, grid));
  hsa_signal_store_screlease(queue->doorbell_signal, index);
}

FRAME post_three(unsigned grid) {
  const uint64_t first = hsa_queue_load_write_index_relaxed(queue);
  hsa_queue_cas_write_index_relaxed(queue, first, first + 3);
  for (int i = 0; i < 3; ++i) program::publish(queue, first + i, program::dispatch(kernel, grid));
  hsa_signal_store_screlease(queue->doorbell_signal, first + 2);
}

// Goes down to `floor` whoever calls it, past the return addresses that other callers left.
FRAME sink(char* floor, unsigned grid) {
  asm volatile("" : : "r"(alloca(static_cast<char*>(__builtin_frame_address(0)) - floor)));
  post(grid);
  asm("");
}

FRAME detour(char* floor, unsigned grid) {
  char room[512];
  sink(floor, grid);
  asm volatile("" : : "r"(room));
}

FRAME realigned(unsigned grid) {
  alignas(64) char room[64];
  asm volatile("" : : "r"(room), "r"(alloca(grid)));
  post(grid);
  asm("");
}

FRAME recurse(int depth, unsigned grid) {
  depth == 0 ? post(grid) : recurse(depth - 1, grid);
  asm("");
}

FRAME in_coroutine() {
  char room[3 * 4096];
  post(7);
  asm volatile("" : : "r"(room));
}

FRAME in_handler(int /*signal*/) {
  post(8);
  asm("");
}

// One has no unwind table, and the other's points to memory that does not exist.
extern "C" void without_table(unsigned grid);
extern "C" void with_false_table(unsigned grid);
asm(R"(
  .pushsection .text
  .type without_table, @function
without_table:
  push %rbp; call post; pop %rbp; ret
  .size without_table, . - without_table
  .type with_false_table, @function
with_false_table:
  .cfi_startproc
  push %rbp; movabs $0x7ffffffff000, %rbp
  .cfi_def_cfa %rbp, 16
  call post; pop %rbp; ret
  .cfi_endproc
  .size with_false_table, . - with_false_table
  .popsection
)");

FRAME run_coroutine() {
  std::vector<char> stack(256 << 10);
  ucontext_t back, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = {stack.data(), 0, stack.size()};
  coroutine.uc_link = &back;
  makecontext(&coroutine, in_coroutine, 0);
  swapcontext(&back, &coroutine);
}

// With a `replacement`, the file is another by the time that its code runs.
FRAME through_library(const char* path, unsigned grid, const char* replacement) {
  void* library = dlopen(path, RTLD_NOW);
  if (replacement != nullptr && rename(replacement, path) != 0) std::exit(1);
  void* enter = dlsym(library, "enter");
  std::printf("%p\n", enter);
  reinterpret_cast<void (*)(void (*)(unsigned), unsigned)>(enter)(post, grid);
  dlclose(library);
}

FRAME in_thread() {
  for (int i = 0; i < 50; ++i) post(14);
}

void start() {
  const hsa_agent_t gpu = program::start();
  kernel = program::kernel_object(program::load(gpu), gpu);
  queue = program::make_queue(gpu, 1024);
}

void stop() {
  program::finish(queue);
  CHECK(hsa_queue_destroy(queue));
  CHECK(hsa_shut_down());
}

int main(int /*argc*/, char** argv) {
  start();
  post(1);
  post_three(2);
  char* floor = static_cast<char*>(__builtin_frame_address(0)) - 16384;
  detour(floor, 3);
  sink(floor, 4);
  realigned(5);
  recurse(1000, 6);
  run_coroutine();
  std::signal(SIGUSR1, in_handler);
  std::raise(SIGUSR1);
  without_table(9);
  with_false_table(10);
  through_library(argv[1], 11, nullptr);
  through_library(argv[2], 12, nullptr);
  through_library(argv[3], 13, argv[4]);
  std::thread threads[4];
  for (auto& thread : threads) thread = std::thread(in_thread);
  for (auto& thread : threads) thread.join();
  stop();

  std::fflush(stdout);
  if (fork() == 0) {
    start();
    post(15);
    stop();
    return 0;
  }
  int status = 0;
  wait(&status);
  return status != 0;
}
