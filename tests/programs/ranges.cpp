// Scenes with ROCTx calls. A dispatch's grid size says which one it is. The declarations are weak,
// so the program links with a ROCTx library or without one.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <map>
#include <thread>

#include "hsa_program.h"

extern "C" {
[[gnu::weak]] void roctxMarkA(const char*);
[[gnu::weak]] int roctxRangePushA(const char*);
[[gnu::weak]] int roctxRangePop();
[[gnu::weak]] uint64_t roctxRangeStartA(const char*);
[[gnu::weak]] void roctxRangeStop(uint64_t);
[[gnu::weak]] int roctxProfilerPause(uint64_t);
[[gnu::weak]] int roctxProfilerResume(uint64_t);
[[gnu::weak]] int roctxGetThreadId(uint64_t*);
}

using namespace program;

namespace {

hsa_agent_t gpu;
uint64_t kernel;
hsa_queue_t* queue;
int count;

void open_gpu() {
  gpu = start();
  kernel = kernel_object(load(gpu), gpu);
  queue = make_queue(gpu, 1024);
}

void send(uint32_t grid, int times = 1) {
  for (int i = 0; i < times; ++i) submit(queue, dispatch(kernel, grid));
}

void copy(size_t bytes) {
  const hsa_agent_t cpu = agents(HSA_DEVICE_TYPE_CPU).at(0);
  static char from[64], to[64];
  const hsa_signal_t done = make_signal();
  CHECK(hsa_amd_memory_async_copy(to, cpu, from, cpu, bytes, 0, nullptr, done));
  wait_for_zero(done);
}

void on_thread(auto work) { std::thread(work).join(); }

void nested() {
  const int outer = roctxRangePushA("main");
  open_gpu();
  send(1);
  const int inner = roctxRangePushA("step");
  send(2);
  copy(8);
  roctxMarkA("here");
  on_thread([] { send(3); });
  const int popped[] = {roctxRangePop(), roctxRangePop(), roctxRangePop()};
  std::printf("%d %d %d %d %d\n", outer, inner, popped[0], popped[1], popped[2]);
  send(4);

  const uint64_t first = roctxRangeStartA("first");
  const uint64_t second = roctxRangeStartA("second");
  const uint64_t third = roctxRangeStartA("third");
  roctxRangeStop(second);
  on_thread([third] {
    send(5);
    roctxRangeStop(third);
    send(6);
    roctxRangePushA("worker");
    send(7);
    roctxRangePop();
  });
  roctxRangeStop(first);
  roctxRangeStop(first);
  send(8);
  roctxRangePushA("left open");
  finish(queue);
}

// The packet is in the range in which its slot was reserved, however late it is forwarded.
void late() {
  open_gpu();
  roctxRangePushA("reserved");
  const uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
  roctxRangePop();
  for (int step = 0; step < count; ++step) {
    roctxRangePushA(("step " + std::to_string(step)).c_str());
    roctxRangePop();
  }
  publish(queue, index, dispatch(kernel, 1));
  finish(queue);
}

void steps() {
  open_gpu();
  roctxRangePushA("train");
  for (int step = 0; step < count; ++step) {
    roctxRangePushA(("step " + std::to_string(step)).c_str());
    send(step + 1);
    roctxRangePop();
  }
  finish(queue);
}

void paused() {
  open_gpu();
  roctxProfilerPause(0);
  roctxRangePushA("outer");
  roctxRangePushA("unseen");
  send(1, 1000);
  copy(8);
  roctxRangePop();
  roctxProfilerResume(0);
  send(2, 9);
  copy(16);
  finish(queue);
  roctxProfilerPause(0);
  roctxRangePop();
}

void paused_thread() {
  open_gpu();
  uint64_t self = 0;
  roctxGetThreadId(&self);
  on_thread([self] { roctxProfilerPause(self); });
  send(1, 3);
  on_thread([] { send(2); });
  roctxProfilerPause(0);
  roctxProfilerResume(self);
  send(3);
  on_thread([] { send(4, 4); });
  roctxProfilerResume(0);
  on_thread([] { send(5); });
  finish(queue);
  CHECK(hsa_queue_destroy(queue));
}

void killed() {
  open_gpu();
  roctxRangeStartA("job");
  roctxRangePushA("step");
  roctxProfilerPause(0);
  send(1, 5);
  roctxProfilerResume(0);
  finish(queue);
  std::raise(SIGKILL);
}

void print_time() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  std::printf("%ld\n", now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

// Never starts HSA.
void forked() {
  roctxRangePushA("parent");
  if (fork() == 0) {
    const int level = roctxRangePop();
    roctxMarkA("child");
    std::exit(10 + level);
  }
  wait(nullptr);
  usleep(300'000);
  print_time();
  roctxRangePop();
  print_time();
  std::exit(3);
}

void odd_names() {
  roctxMarkA(nullptr);
  roctxMarkA("<b>\x1b[2J=1+1 \xff \xc3\xa9");
  for (const int length : {30, 31, 32, 62, 5000}) roctxMarkA(std::string(length, 'x').c_str());
}

void never_ended() {
  for (int level = 0; level < 299; ++level) roctxRangePushA("r");
  std::printf("%d\n", roctxRangePushA("r"));
  for (int i = 0; i < 65540; ++i) roctxRangeStartA("s");
}

// As Python loads a module that needs ROCTx: outside the global search order.
void local_library() {
  void* library = dlopen(std::getenv("ROCTX_LIBRARY"), RTLD_NOW | RTLD_LOCAL);
  const auto push = reinterpret_cast<int (*)(const char*)>(dlsym(library, "roctxRangePushA"));
  push("by handle");
  std::printf("%d\n", roctxRangePushA("forwarded"));
}

// Sends until well past the end of the launcher's window.
void windowed() {
  open_gpu();
  const auto until = std::strtoll(std::getenv("ROCPROXY_RECORD_UNTIL"), nullptr, 10);
  for (timespec now{}; now.tv_sec * 1'000'000'000 + now.tv_nsec <= until; usleep(2000)) {
    clock_gettime(CLOCK_BOOTTIME, &now);
    send(1);
  }
  finish(queue);
  std::printf("%lld\n", until);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenes = {{"nested", nested},
                                                    {"late", late},
                                                    {"steps", steps},
                                                    {"paused", paused},
                                                    {"paused_thread", paused_thread},
                                                    {"killed", killed},
                                                    {"forked", forked},
                                                    {"odd_names", odd_names},
                                                    {"never_ended", never_ended},
                                                    {"local_library", local_library},
                                                    {"windowed", windowed}};
  count = argc > 2 ? std::atoi(argv[2]) : 0;
  scenes.at(argv[1])();
}
