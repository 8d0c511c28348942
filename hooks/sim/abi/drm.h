// The structures of libdrm_amdgpu that the runtime uses.
#pragma once

#include <array>
#include <cstddef>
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

constexpr unsigned long kGemMmapCommand = 1;
constexpr uint32_t kMapOperation = 1;
constexpr uint32_t kUnmapOperation = 2;

// union drm_amdgpu_gem_mmap
union GemMmap {
  uint32_t handle;    // in
  uint64_t addr_ptr;  // out: where to map the render node
};

constexpr int kKmsHandle = 1;
constexpr uint32_t kDomainGtt = 2;
constexpr uint32_t kDomainVram = 4;
constexpr uint32_t kMetadataBytes = 256;

// struct amdgpu_bo_metadata
struct Metadata {
  uint64_t flags;
  uint64_t tiling_info;
  uint32_t size_metadata;
  std::array<std::byte, kMetadataBytes> umd_metadata;
};

// struct amdgpu_bo_info
struct BufferInfo {
  uint64_t alloc_size;
  uint64_t phys_alignment;
  uint32_t preferred_heap;
  uint64_t alloc_flags;
  Metadata metadata;
};

// struct amdgpu_bo_import_result
struct ImportResult {
  void* buf_handle;
  uint64_t alloc_size;
};

}  // namespace rocproxy::sim::drm
