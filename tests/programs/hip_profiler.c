// Sits in a process as profilers of HIP do: it wraps one function, and takes HIP's tracer callback.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

enum { kApiDomain = 3 };

static int on_call(uint32_t domain, uint32_t id, void* data) {
  const char* (*name_of)(uint32_t) = dlsym(RTLD_DEFAULT, "hipApiName");
  if (domain == kApiDomain) printf("callback %s\n", name_of(id));
  return 1;  // a notice at entry is enough
}

int hipMalloc(void** memory, size_t bytes) {
  void (*set_callback)(void*) = dlsym(RTLD_DEFAULT, "hipRegisterTracerCallback");
  int (*next)(void**, size_t) = dlsym(RTLD_NEXT, "hipMalloc");
  set_callback(on_call);
  puts("wrapper hipMalloc");
  return next(memory, bytes);
}
