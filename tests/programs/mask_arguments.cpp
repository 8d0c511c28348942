// mask_arguments ARGUMENT...: prints the arguments as the shim would spool them, each ended by NUL.
#include <cstdio>
#include <string>
#include <vector>

#include "../shim/process/masking.h"

int main(int argc, char** argv) {
  std::string arguments;
  for (int i = 1; i < argc; ++i) arguments += std::string(argv[i]) + '\0';
  std::vector<char> buffer(64 * 1024);
  const std::string_view masked = rocproxy::masking::mask_arguments(arguments, buffer);
  std::fwrite(masked.data(), 1, masked.size(), stdout);
}
