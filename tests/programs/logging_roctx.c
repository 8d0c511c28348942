// A ROCTx library that prints each call after its LABEL. Like ROCm's, it counts handles from 1.
#include <stdint.h>
#include <stdio.h>

static __thread int depth;
static uint64_t handles;

void roctxMarkA(const char* name) { fprintf(stderr, LABEL " mark %s\n", name); }

int roctxRangePushA(const char* name) {
  fprintf(stderr, LABEL " push %s\n", name);
  return 100 + depth++;
}

int roctxRangePop(void) {
  fprintf(stderr, LABEL " pop\n");
  return 100 + --depth;
}

uint64_t roctxRangeStartA(const char* name) {
  fprintf(stderr, LABEL " start %s\n", name);
  return ++handles;
}

void roctxRangeStop(uint64_t handle) { fprintf(stderr, LABEL " stop %lu\n", handle); }

int roctxProfilerPause(uint64_t tid) { return 11; }
int roctxProfilerResume(uint64_t tid) { return 12; }
