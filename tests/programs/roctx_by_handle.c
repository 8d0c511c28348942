// roctx_by_handle LIBRARY: makes one range through the library's handle, while an error of the
// loader is waiting to be read.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW);
  printf("error after loading: %d\n", dlerror() != NULL);
  int (*push)(const char*) = dlvsym(library, "roctxRangePushA", "ROCTX_4.1");
  int (*pop)(void) = dlsym(library, "roctxRangePop");
  printf("other version: %d\n", dlvsym(library, "roctxRangePushA", "ROCTX_9") != NULL);
  printf("undefined function: %d\n", dlsym(library, "roctxNameOsThread") != NULL);
  printf("%d\n", push("step"));
  printf("%d\n", pop());
  printf("%s\n", dlerror());
}
