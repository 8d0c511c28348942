// static_launcher [-i] [NAME=VALUE]... [PROGRAM ARGUMENT...]: like env, to be linked statically.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char** environ;

int main(int argc, char** argv) {
  char** rest = argv + 1;
  if (argc > 1 && strcmp(*rest, "-i") == 0) {
    clearenv();
    ++rest;
  }
  for (; *rest != NULL && strchr(*rest, '=') != NULL; ++rest) putenv(*rest);
  if (*rest != NULL) return execv(*rest, rest);
  for (char** entry = environ; entry != NULL && *entry != NULL; ++entry) puts(*entry);
  return 0;
}
