// Measures the simulated GPU from a HIP program, and prints the figures as JSON.
#include <hip/hip_runtime.h>
#include <semaphore.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

__global__ void nothing() {}

void launch_and_synchronize() {
  nothing<<<1, 1>>>();
  if (hipDeviceSynchronize() != hipSuccess) std::exit(1);
}

// The peer: the least that handing work to another thread and back can cost.
void thread_round_trip() {
  static sem_t request, reply;
  static const bool started = [] {
    sem_init(&request, 0, 0);
    sem_init(&reply, 0, 0);
    std::thread([] {
      while (sem_wait(&request) == 0) sem_post(&reply);
    }).detach();
    return true;
  }();
  if (!started || sem_post(&request) != 0 || sem_wait(&reply) != 0) std::exit(1);
}

void measure(const char* name, void (*work)(), int count, Clock::duration pause) {
  std::vector<double> times;
  for (int i = 0; i < count; ++i) {
    std::this_thread::sleep_for(pause);
    const auto start = Clock::now();
    work();
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  std::printf("\"%s\": [%f, %f], ", name, times[count / 2], times[count * 9 / 10]);
}

// The share of a core that the whole process uses while `wait` passes a second.
template <class Wait>
double cpu_share(Wait wait) {
  const std::clock_t start = std::clock();
  wait(Clock::now() + 1s);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void sleep_until(Clock::time_point end) { std::this_thread::sleep_until(end); }

void poll_until(Clock::time_point end) {
  while (Clock::now() < end) std::this_thread::sleep_for(1ms);
}

int main() {
  std::printf("{");
  const double polling = cpu_share(poll_until);
  measure("thread", thread_round_trip, 2000, 0s);
  if (hipSetDeviceFlags(hipDeviceScheduleSpin) != hipSuccess) return 1;
  launch_and_synchronize();
  measure("busy", launch_and_synchronize, 2000, 0s);
  measure("paused", launch_and_synchronize, 50, 10ms);
  std::this_thread::sleep_for(500ms);
  std::printf("\"idle\": %f, \"polling\": %f}\n", cpu_share(sleep_until), polling);
}
