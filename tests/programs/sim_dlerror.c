// Makes its first call of each libc function that the simulator replaces while an error of the
// loader is waiting to be read, and prints whether the error is still there.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRY(name, call)                  \
  dlsym(RTLD_DEFAULT, "no_such_symbol"); \
  call;                                  \
  printf("%s %s\n", name, dlerror() != NULL ? "kept" : "cleared")

int main(void) {
  if (dlerror() != NULL) puts("an error was waiting at the start");
  int waiting = 0;
  struct stat status;
  TRY("open", int file = open("/dev/null", O_RDONLY));
  TRY("ioctl", ioctl(file, FIONREAD, &waiting));
  TRY("fopen", fclose(fopen("/dev/null", "r")));
  TRY("popen", pclose(popen("true", "r")));
  TRY("opendir", DIR* folder = opendir("/"));
  TRY("readdir", readdir(folder));
  TRY("readdir64", readdir64(folder));
  TRY("closedir", closedir(folder));
  TRY("openat", close(openat(AT_FDCWD, "/", O_RDONLY)));
  TRY("stat", stat("/", &status));
  TRY("faccessat", faccessat(AT_FDCWD, "/", F_OK, 0));
  TRY("realpath", free(realpath("/", NULL)));
}
