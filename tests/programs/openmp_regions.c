// Ten OpenMP target regions inside one data region. Prints what came back from the GPU.
#include <stdio.h>
#include <stdlib.h>

enum { kCount = 1024 };

int main(void) {
  static int kept[kCount], scratch[kCount];
  for (int i = 0; i < kCount; ++i) kept[i] = i;

    // The regions write only to `scratch`, so the output is the same on any GPU.
#pragma omp target data map(to : kept) map(alloc : scratch)
  {
    for (int i = 0; i < kCount; ++i) kept[i] = 0;
    for (int step = 0; step < 10; ++step) {
#pragma omp target teams distribute parallel for num_teams(4) thread_limit(64)
      for (int i = 0; i < kCount; ++i) scratch[i] = kept[i] + step;
    }
#pragma omp target update from(kept)
  }

  long sum = 0;
  for (int i = 0; i < kCount; ++i) sum += kept[i];
  printf("%ld\n", sum);
  // LLVM 15's plugin calls the runtime after its shutdown and crashes in exit(), even untraced.
  fflush(stdout);
  _Exit(0);
}
