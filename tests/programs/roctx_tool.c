// A preloaded tool that watches some ROCTx calls, and passes them on to the next definition.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

int roctxRangePushA(const char* name) {
  fprintf(stderr, "tool push %s\n", name);
  int (*next)(const char*) = dlsym(RTLD_NEXT, "roctxRangePushA");
  return next != NULL ? next(name) : 0;
}

uint64_t roctxRangeStartA(const char* name) {
  uint64_t (*next)(const char*) = dlsym(RTLD_NEXT, "roctxRangeStartA");
  return next != NULL ? next(name) : 0;
}
