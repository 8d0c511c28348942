// Tells the runtimes' own kernels from the program's. Without the emulator, stand-ins do the work
// of the first, and the program's compute nothing.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "abi/aql.h"
#include "gpu/memory.h"
#include "kernels/clr_blit.h"

namespace rocproxy::sim {

struct Kernel {
  enum class Owner : uint8_t { kProgram, kRocr, kClr };

  Owner owner = Owner::kProgram;
  std::string symbol{};
  ClrBlit blit = nullptr;
  std::vector<Parameter> parameters{};
  bool sleeps = false;  // it lasts a microsecond for each work-item along x

  // Returns false if the kernel has to wait, and must then be called again.
  [[nodiscard]] bool run(const Machine& machine, const Memory& memory,
                         const aql::Dispatch& dispatch) const;
};

// Callers hold the engine's lock.
class Kernels {
 public:
  Kernels(const Memory& memory, bool are_emulated) : memory_(memory), are_emulated_(are_emulated) {}

  // The result is valid until forget(). Throws PageFault.
  const Kernel& at(uint64_t kernel_object);

  // Code has been loaded, perhaps where other code was.
  void forget() { known_.clear(); }

 private:
  [[nodiscard]] Kernel identify(uint64_t kernel_object) const;

  const Memory& memory_;
  bool are_emulated_;
  const Kernel rocr_blit_{Kernel::Owner::kRocr};
  std::unordered_map<uint64_t, Kernel> known_;
};

}  // namespace rocproxy::sim
