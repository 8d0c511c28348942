// Times ROCTx pushes and pops. Each line on stdin asks for one sample, in nanoseconds per pair.
//
// Without ROCTx it times the peer: the least that a tracer inside the program would do, which is to
// read the clock twice and keep the name and both times in memory.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

extern "C" {
[[gnu::weak]] int roctxRangePushA(const char*);
[[gnu::weak]] int roctxRangePop();
}

namespace {

using Clock = std::chrono::steady_clock;

struct Range {
  std::string name;
  Clock::time_point start;
  Clock::time_point end;
};

}  // namespace

int main(int /*unused*/, char** argv) {
  constexpr int kBurst = 2048;
  const bool unique = std::string(argv[1]) == "unique";
  const int rest_us = std::stoi(argv[2]);
  std::vector<std::string> names(kBurst, "forward pass");
  std::vector<Range> kept;
  long step = 0;

  for (char line[16]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    for (std::string& name : names) {
      if (unique) name = "step " + std::to_string(++step);
    }
    kept.clear();
    usleep(rest_us);
    const auto began = Clock::now();
    for (const std::string& name : names) {
      if (roctxRangePushA != nullptr) {
        roctxRangePushA(name.c_str());
        roctxRangePop();
      } else {
        kept.push_back({name.c_str(), Clock::now(), {}});
        kept.back().end = Clock::now();
      }
    }
    const std::chrono::duration<double, std::nano> took = Clock::now() - began;
    std::printf("%f\n", took.count() / kBurst);
    std::fflush(stdout);
  }
}
