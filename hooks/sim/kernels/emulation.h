// Loads the emulator, and gives it the GPUs' memory, clock and interrupts.
#pragma once

#include <memory>

#include "base/machine.h"
#include "compute/emulator.h"
#include "gpu/events.h"
#include "gpu/memory.h"

namespace rocproxy::sim {

// Callers hold the engine's lock, except to construct it: loading a library takes the loader's.
class Emulation final : public compute::Environment {
 public:
  // Loads nothing unless kernels are to compute. A failure is named on stderr.
  Emulation(const Machine& machine, const Memory& memory, Events& events);

  // Null if there is none.
  [[nodiscard]] compute::Emulator* emulator() const { return emulator_.get(); }

  [[nodiscard]] compute::Region region_at(uint64_t address) const override {
    return memory_.region_at(address);
  }
  [[nodiscard]] uint64_t layout_version() const override { return memory_.layout_version(); }
  [[nodiscard]] uint64_t clock() const override { return now(); }
  void interrupt(uint32_t tag) override { events_.raise_tagged(tag); }

 private:
  const Memory& memory_;
  Events& events_;
  std::unique_ptr<compute::Emulator> emulator_;
};

}  // namespace rocproxy::sim
