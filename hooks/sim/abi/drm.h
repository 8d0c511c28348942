// The one structure of libdrm_amdgpu that the runtime reads.
#pragma once

#include <array>
#include <cstdint>

namespace rocproxy::sim::drm {

constexpr uint32_t kFamilyVega = 141;

// struct amdgpu_gpu_info
struct GpuInfo {
  std::array<uint32_t, 3> chip_ids;
  uint32_t family_id;
  std::array<uint64_t, 3> flags_and_clocks;
  std::array<uint32_t, 8> shader_layout;
  uint32_t gpu_counter_freq;  // in kHz
  std::array<uint32_t, 85> graphics;
};

}  // namespace rocproxy::sim::drm
