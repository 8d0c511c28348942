// The simulated machine: what is fixed, and what the user chose.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"

namespace rocproxy::sim {

constexpr unsigned kMaxGpus = 8;
constexpr unsigned kComputeUnits = 8;
constexpr uint64_t kVramBytes = 16ULL << 30;  // of each GPU; only touched pages use host memory
constexpr uint32_t kGroupMemoryBytes = 64 << 10;
constexpr uint64_t kPageBytes = 4096;

// The driver names GPU number `gpu` by an arbitrary id that is never 0.
constexpr uint32_t kFirstGpuId = 0x1000;
constexpr uint32_t gpu_id(unsigned gpu) { return kFirstGpuId + gpu; }

// A target such as gfx90a, which is 9.0.10.
struct Arch {
  unsigned major = 9;
  unsigned minor = 0;
  unsigned stepping = 10;
};

// The ROCPROXY_SIM_* variables, which rocproxy/runner/simulator.py writes.
struct Machine {
  Arch arch;
  unsigned gpus = 1;
  Ticks kernel_ticks = 0;
  std::optional<uint64_t> harsh_seed;
  bool eager = false;
  uint64_t fault_at = 0;   // which of the program's dispatches faults, from 1; 0 for none
  std::string log_folder;  // empty for no log

  // Names a malformed variable on stderr and returns nothing.
  static std::optional<Machine> from_environment();
};

}  // namespace rocproxy::sim
