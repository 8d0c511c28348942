// How a benchmark program is timed, and how callgrind counts the instructions of the same work.
#pragma once

#include <unistd.h>
#include <valgrind/callgrind.h>

#include <cstdio>
#include <ctime>

// The calling thread's CPU time for `work`, in nanoseconds.
template <typename Work>
double measured(Work work) {
  timespec start{};
  timespec end{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  CALLGRIND_TOGGLE_COLLECT;
  work();
  CALLGRIND_TOGGLE_COLLECT;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  return (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec);
}

// Answers each line on stdin with one sample. Callgrind counts from the second, past the warm-up.
template <typename Sample>
void serve_samples(Sample sample) {
  while (std::getchar() != EOF) {
    std::printf("%f\n", sample());
    std::fflush(stdout);
    CALLGRIND_START_INSTRUMENTATION;
  }
  usleep(20'000);  // HIP 7.2 can crash if it exits while its own thread is freeing the last work
}
