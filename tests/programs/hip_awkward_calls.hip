// Makes HIP calls that are interrupted, refused or too many. Its first argument names the scene.

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <string>
#include <thread>

#include "hip_program.h"

__device__ char table[64];

namespace {

char* device;
hipStream_t stream;
hipEvent_t event;
std::atomic<bool> is_released;
sigjmp_buf before_wait;

// Keeps the stream busy until `is_released`.
void hold_stream() {
  const auto hold = [](hipStream_t, hipError_t, void*) {
    while (!is_released) usleep(200);
  };
  is_released = false;
  CHECK(hipStreamAddCallback(stream, hold, nullptr, 0));
}

// Waits in hipStreamSynchronize for a stream that is held, and runs `handler` meanwhile.
void interrupt_wait(void (*handler)(int), int flags = 0) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(SIGUSR1, &action, nullptr);
  hold_stream();
  std::thread([waiter = pthread_self()] {
    usleep(200'000);
    pthread_kill(waiter, SIGUSR1);
  }).detach();
  CHECK(hipStreamSynchronize(stream));
}

// More than one chunk of the spool holds.
void make_events(int /*signal*/) {
  for (int made = 0; made < 2500; ++made) {
    hipEvent_t passing;
    CHECK(hipEventCreate(&passing));
    CHECK(hipEventDestroy(passing));
  }
  is_released = true;
}

// The second handler's stack lies above that of its thread.
void handlers() {
  interrupt_wait(make_events);
  char high[256 * 1024];
  std::thread([&] {
    const stack_t stack{high, 0, sizeof high};
    sigaltstack(&stack, nullptr);
    interrupt_wait(make_events, SA_ONSTACK);
  }).join();
}

[[gnu::noinline]] void allocate_further_down(size_t bytes) {
  char room[16 * 1024];
  asm volatile("" : : "r"(room) : "memory");
  CHECK(hipMalloc(&device, bytes));
}

void jump() {
  if (sigsetjmp(before_wait, 1) == 0) interrupt_wait([](int) { siglongjmp(before_wait, 1); });
  allocate_further_down(100);
  CHECK(hipMalloc(&device, 200));
  allocate_further_down(300);
  _exit(0);  // HIP still holds the stream's lock
}

// Each fill has another size.
void refusals() {
  size_t pitch = 12345;
  void *empty, *managed;
  CHECK(hipMallocPitch(&empty, &pitch, 0, 8));
  CHECK(hipMallocManaged(&managed, 4096));
  static_cast<void>(hipFree(reinterpret_cast<void*>(UINTPTR_MAX)));
  CHECK(hipMemsetAsync(managed, 0, 4, stream));

  hipStream_t origin;
  CHECK(hipStreamCreate(&origin));
  CHECK(hipStreamBeginCapture(origin, hipStreamCaptureModeRelaxed));
  static_cast<void>(hipStreamEndCapture(origin, nullptr));
  CHECK(hipMemsetAsync(device, 0, 8, origin));
  static_cast<void>(hipMemsetAsync(nullptr, 0, 12, origin));
  CHECK(hipEventRecord(event, origin));
  CHECK(hipStreamWaitEvent(stream, event, 0));
  CHECK(hipStreamDestroy(origin));
  static_cast<void>(hipStreamSynchronize(origin));
  CHECK(hipMemsetAsync(device, 0, 16, stream));

  using Fill = hipError_t (*)(void*, int, size_t, hipStream_t);
  const auto fill = reinterpret_cast<Fill>(dlsym(RTLD_DEFAULT, "hipMemsetAsync_spt"));
  CHECK(fill(device, 0, 20, nullptr));
  CHECK(fill(device, 0, 24, reinterpret_cast<hipStream_t>(1)));  // hipStreamLegacy
  CHECK(hipDeviceSynchronize());
}

// A thread gives up polling and ends.
void last_poll() {
  hold_stream();
  std::thread([] { static_cast<void>(hipStreamQuery(stream)); }).join();
  _exit(0);
}

// HIP makes this copy by calling its own hipMemcpyAsync.
void nested() {
  for (int round = 0; round < 2; ++round) {
    CHECK(
        hipMemcpyFromSymbolAsync(device, HIP_SYMBOL(table), 8, 0, hipMemcpyDeviceToDevice, stream));
  }
  CHECK(hipStreamSynchronize(stream));
}

void polls_in_turn() {
  hold_stream();
  CHECK(hipEventRecord(event, stream));
  for (int round = 0; round < 5000; ++round) {
    static_cast<void>(hipEventQuery(event));
    static_cast<void>(hipStreamQuery(stream));
  }
  is_released = true;
  CHECK(hipStreamSynchronize(stream));
}

// 20,000 calls.
void many() {
  for (int round = 0; round < 4; ++round) make_events(0);
}

}  // namespace

int main(int, char** arguments) {
  const std::string scene = arguments[1];
  CHECK(hipMalloc(&device, 4096));
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK(hipEventCreate(&event));
  if (scene == "handlers") handlers();
  if (scene == "jump") jump();
  if (scene == "refusals") refusals();
  if (scene == "last_poll") last_poll();
  if (scene == "polls_in_turn") polls_in_turn();
  if (scene == "nested") nested();
  if (scene == "many") many();
}
