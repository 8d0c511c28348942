// The simulated machine: what is fixed, and what the user chose.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"

namespace rocproxy::sim {

constexpr unsigned kMaxGpus = 8;
constexpr unsigned kMaxComputeUnits = 320;
constexpr uint64_t kMinVramBytes = 1ULL << 28;
constexpr uint64_t kMaxVramBytes = 1ULL << 39;
constexpr uint32_t kGroupMemoryBytes = 64 << 10;
constexpr uint64_t kPageBytes = 4096;

// The driver names GPU number `gpu` by an arbitrary id that is never 0.
constexpr uint32_t kFirstGpuId = 0x1000;
constexpr uint32_t gpu_id(unsigned gpu) { return kFirstGpuId + gpu; }

using CuMask = std::bitset<kMaxComputeUnits>;  // bit n is compute unit n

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
  unsigned compute_units = 8;         // of each GPU
  uint64_t vram_bytes = 16ULL << 30;  // of each GPU; only touched pages use host memory
  bool compute = false;               // whether kernels run their instructions
  bool plain_cpu = false;  // the emulator does without AVX2, so that tests can reach that build
  Ticks kernel_ticks = 0;
  std::optional<uint64_t> harsh_seed;
  bool eager = false;
  uint64_t fault_at = 0;          // which of the program's dispatches faults, from 1; 0 for none
  std::string log_folder;         // empty for no log
  std::string kernel_log_folder;  // likewise

  [[nodiscard]] CuMask all_compute_units() const { return ~(CuMask().set() << compute_units); }

  // Names a malformed variable on stderr and returns nothing.
  static std::optional<Machine> from_environment();
};

}  // namespace rocproxy::sim
