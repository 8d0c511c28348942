// What follows from a launch and its kernel's descriptor, and is the same for all its work-groups.
#pragma once

#include <memory>

#include "compute/scheduler/program.h"

namespace rocproxy::sim::compute {

// Thrown for a dispatch that ends with a fault.
struct Faulted {
  Fault fault;
};

struct Plan {
  // Throws Faulted.
  Plan(const Launch& launched, std::shared_ptr<Program> code, const Environment& environment);

  [[nodiscard]] Extent position_of(u64 group) const;
  // Those at the grid's far edges are smaller.
  [[nodiscard]] Extent size_of(const Extent& position) const;
  // The first vector register of all work-items of a work-group, with x, y and z in 10 bits each.
  void number_work_items(const Extent& size, u32* ids) const;
  // Sets the scalar registers that a wave starts with.
  void set_scalars(Wave& wave, const Extent& position, size_t wave_index, size_t waves) const;

  static constexpr size_t kMostWorkItems = 1024;
  static constexpr size_t kMostUserScalars = 16;

  Launch launch;
  std::shared_ptr<Program> program;
  Grid grid;
  const Instruction* entry = nullptr;
  FloatMode mode;
  size_t lds_bytes = 0;
  size_t vector_registers = 0;
  size_t accumulation_registers = 0;
  Extent groups{};
  u64 group_count = 0;
  size_t waves_per_group = 0;
  std::array<u32, kMostWorkItems> whole_group_ids{};

 private:
  // Returns how many there are.
  size_t set_user_scalars(u32 requests);

  u32 settings_ = 0;  // COMPUTE_PGM_RSRC2
  std::array<u32, kMostUserScalars> user_scalars_{};
};

}  // namespace rocproxy::sim::compute
