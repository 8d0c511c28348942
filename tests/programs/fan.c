// fan N: N children that each push one range and never use the GPU. Once all are alive it prints
// its soft limit on descriptors, and they end when its standard input does.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int roctxRangePushA(const char* name) __attribute__((weak));
int roctxRangePop(void) __attribute__((weak));

int main(int argc, char** argv) {
  int ready[2];
  char byte;
  if (argc != 2 || pipe(ready) != 0) return 2;
  for (int left = atoi(argv[1]); left > 0; --left) {
    const pid_t child = fork();
    if (child < 0) return 1;
    if (child == 0) {
      roctxRangePushA("work");
      roctxRangePop();
      close(ready[1]);
      _exit((int)read(STDIN_FILENO, &byte, 1));
    }
  }
  close(ready[1]);
  struct rlimit limit;
  if (read(ready[0], &byte, 1) != 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0) return 1;
  printf("%lu\n", (unsigned long)limit.rlim_cur);
  fflush(stdout);
  while (wait(NULL) > 0) continue;
  return 0;
}
