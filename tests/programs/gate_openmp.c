// Steps of OpenMP target regions. The variable SCRIPT holds settings of the form NAME=NUMBER.
#include <stdlib.h>
#include <string.h>

__attribute__((weak)) int roctxRangePushA(const char* name);
__attribute__((weak)) int roctxRangePop(void);

enum { kCount = 1 << 16 };

static int field[kCount], halo[kCount];

static int setting(const char* name, int otherwise) {
  const char* found = strstr(getenv("SCRIPT"), name);
  return found ? atoi(found + strlen(name)) : otherwise;
}

// The kernels of these two regions differ only in the line that their names hold.
static void relax(int is_red, int teams, int threads) {
  if (is_red) {
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(threads)
    for (int i = 0; i < kCount; i += 2) field[i] += 1;
  } else {
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(threads)
    for (int i = 1; i < kCount; i += 2) field[i] -= 1;
  }
}

static void residual(void) {
#pragma omp target teams distribute parallel for num_teams(4) thread_limit(64)
  for (int i = 0; i < kCount; ++i) field[i] *= 2;
}

static void step(int number) {
  const int teams = setting("teams=", 4), threads = setting("threads=", 256);
  const int width = setting("halo=", 1024);
#pragma omp target update to(halo [0:width])
  relax(1, teams, threads);
  relax(setting("red_twice=", 0), teams, threads);
  if (number % setting("residual_every=", 10) == 0) residual();
  if (setting("read_back=", 0)) {
#pragma omp target update from(field)
  }
}

int main(void) {
#pragma omp target data map(to : field, halo) if (setting("resident=", 1))
  for (int number = 0; number < setting("steps=", 20); ++number) {
    roctxRangePushA("step");
    step(number);
    roctxRangePop();
  }
  // LLVM 15's plugin calls the runtime after its shutdown and crashes in exit(), even untraced.
  _Exit(0);
}
