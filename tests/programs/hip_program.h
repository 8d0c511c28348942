// What HIP target programs share. Any failure ends the program with status 1.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                    \
  if (const hipError_t error = (call); error != hipSuccess) {          \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
    std::exit(1);                                                      \
  }
