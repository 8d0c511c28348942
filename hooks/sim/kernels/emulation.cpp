#include "kernels/emulation.h"

#include <dlfcn.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/notice.h"

namespace rocproxy::sim {
namespace {

// Every CPU that has these also has F16C.
bool has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

// The launcher may have preloaded the simulator through a link, and the emulator is beside the
// file.
std::string emulator_path(bool plain_cpu) {
  Dl_info simulator{};
  dladdr(reinterpret_cast<void*>(&emulator_path), &simulator);
  std::array<char, PATH_MAX> resolved{};
  const std::string own =
      realpath(simulator.dli_fname, resolved.data()) != nullptr ? resolved.data() : "";
  return own.substr(0, own.rfind('/') + 1) +
         (plain_cpu || !has_avx2() ? "librocproxy_compute.so" : "librocproxy_compute_avx2.so");
}

}  // namespace

Emulation::Emulation(const Machine& machine, const Memory& memory, Events& events)
    : memory_(memory), events_(events) {
  if (!machine.compute) return;
  void* library = dlopen(emulator_path(machine.plain_cpu).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* make = library != nullptr ? dlsym(library, compute::kMakeEmulator) : nullptr;
  if (make == nullptr) {
    notice("no kernel can run, because the emulator does not load: %s", dlerror());
    return;
  }
  std::array<char, 32> target{};
  std::snprintf(target.data(), target.size(), "gfx%u%x%x", machine.arch.major, machine.arch.minor,
                machine.arch.stepping);
  emulator_.reset(reinterpret_cast<compute::MakeEmulator*>(make)(target.data(), this));
  if (!emulator_) {
    notice("no kernel can run, because the emulator does not know %s.", target.data());
  }
}

}  // namespace rocproxy::sim
