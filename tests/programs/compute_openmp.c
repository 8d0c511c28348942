// OpenMP target regions whose results come back: a loop, a reduction and a region with a serial
// part.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCount = 5000 };

int main(void) {
  static long squares[kCount];
  long sum = 0, last = 0;
  int on_host = 1;
#pragma omp target teams distribute parallel for map(from : squares)
  for (long i = 0; i < kCount; ++i) squares[i] = i * i;

#pragma omp target teams distribute parallel for num_teams(4) reduction(+ : sum) map(to : squares)
  for (int i = 0; i < kCount; ++i) sum += squares[i];

#pragma omp target map(tofrom : last, on_host)
  {
    on_host = omp_is_initial_device();
    const long step = 3;
#pragma omp parallel for
    for (int i = 0; i < 100; ++i) {
#pragma omp atomic
      last += step * i;
    }
  }

  printf("%d %ld %ld\n", on_host, sum, last);
  // LLVM 15's plugin calls the runtime after its shutdown and crashes in exit(), even untraced.
  fflush(stdout);
  _Exit(0);
}
