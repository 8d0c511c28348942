"""The simulator's own declarations agree with the installed headers."""

import subprocess

from support.programs import ROOT

PREAMBLE = """
#include <cstddef>
#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <libdrm/amdgpu.h>
#include <libdrm/amdgpu_drm.h>
#include <linux/kfd_ioctl.h>
#include "abi/aql.h"
#include "abi/drm.h"
#include "abi/kfd.h"
namespace sim = rocproxy::sim;
"""

# Ours, theirs, and the fields; "a=b" where the names differ.
PREFIXES = [
    ("kfd::Version", "kfd_ioctl_get_version_args", "major_version minor_version"),
    (
        "kfd::ClockCounters",
        "kfd_ioctl_get_clock_counters_args",
        "gpu_clock_counter cpu_clock_counter system_clock_counter system_clock_freq",
    ),
    (
        "kfd::GetApertures",
        "kfd_ioctl_get_process_apertures_new_args",
        "apertures=kfd_process_device_apertures_ptr num_of_nodes",
    ),
    (
        "kfd::TileConfig",
        "kfd_ioctl_get_tile_config_args",
        "num_tile_configs num_macro_tile_configs",
    ),
    ("kfd::XnackMode", "kfd_ioctl_set_xnack_mode_args", "xnack_enabled"),
    (
        "kfd::AllocateMemory",
        "kfd_ioctl_alloc_memory_of_gpu_args",
        "va_addr size handle mmap_offset gpu_id flags",
    ),
    (
        "kfd::DmabufInfo",
        "kfd_ioctl_get_dmabuf_info_args",
        "size metadata_ptr metadata_size gpu_id flags dmabuf_fd",
    ),
    ("kfd::ImportDmabuf", "kfd_ioctl_import_dmabuf_args", "va_addr handle gpu_id dmabuf_fd"),
    ("kfd::FreeMemory", "kfd_ioctl_free_memory_of_gpu_args", "handle"),
    ("kfd::MapMemory", "kfd_ioctl_map_memory_to_gpu_args", "n_devices n_success"),
    ("kfd::MapMemory", "kfd_ioctl_unmap_memory_from_gpu_args", "n_devices n_success"),
    ("kfd::AvailableMemory", "kfd_ioctl_get_available_memory_args", "available gpu_id"),
    (
        "kfd::CreateQueue",
        "kfd_ioctl_create_queue_args",
        "ring_base_address read_pointer_address doorbell_offset ring_size gpu_id queue_type "
        "queue_priority queue_id ctx_save_restore_address",
    ),
    ("kfd::DestroyQueue", "kfd_ioctl_destroy_queue_args", "queue_id"),
    ("kfd::UpdateQueue", "kfd_ioctl_update_queue_args", "queue_id queue_percentage queue_priority"),
    ("kfd::SetCuMask", "kfd_ioctl_set_cu_mask_args", "queue_id num_cu_mask cu_mask_ptr"),
    (
        "kfd::CreateEvent",
        "kfd_ioctl_create_event_args",
        "event_page_offset event_trigger_data event_type auto_reset event_id event_slot_index",
    ),
    ("kfd::EventId", "kfd_ioctl_set_event_args", "event_id"),
    (
        "kfd::WaitEvents",
        "kfd_ioctl_wait_events_args",
        "events_ptr num_events wait_for_all timeout wait_result",
    ),
    ("aql::Signal", "amd_signal_t", "value event_mailbox_ptr event_id start_ts end_ts"),
    (
        "aql::Queue",
        "amd_queue_t",
        "write_dispatch_id read_dispatch_id queue_properties queue_inactive_signal "
        "scratch_wave64_lane_byte_size",
    ),
    ("aql::KernelDescriptor", "amd_kernel_code_t", "kernel_code_entry_byte_offset"),
]
WHOLE = [
    ("drm::GemMmap", "drm_amdgpu_gem_mmap", "handle=in.handle addr_ptr=out.addr_ptr"),
    ("drm::Metadata", "amdgpu_bo_metadata", "size_metadata umd_metadata"),
    ("drm::BufferInfo", "amdgpu_bo_info", "alloc_size phys_alignment preferred_heap metadata"),
    ("drm::ImportResult", "amdgpu_bo_import_result", "buf_handle alloc_size"),
    (
        "kfd::Apertures",
        "kfd_process_device_apertures",
        "lds_base lds_limit scratch_base scratch_limit gpuvm_base gpuvm_limit gpu_id",
    ),
    ("kfd::EventData", "kfd_event_data", "memory_exception_data event_id"),
    (
        "kfd::MemoryException",
        "kfd_hsa_memory_exception_data",
        "not_present=failure.NotPresent va gpu_id error_type=ErrorType",
    ),
    ("aql::Packet", "hsa_kernel_dispatch_packet_t", "header completion_signal"),
    (
        "aql::Dispatch",
        "hsa_kernel_dispatch_packet_t",
        "setup grid_size[0]=grid_size_x group_segment_size kernel_object kernarg_address",
    ),
    ("aql::ExtendedDispatch", "hsa_kernel_dispatch_packet_t", "group_segment_size kernel_object"),
    ("aql::Barrier", "hsa_barrier_and_packet_t", "dep_signal completion_signal"),
    (
        "aql::BarrierValue",
        "hsa_amd_barrier_value_packet_t",
        "format=header.AmdFormat signal value mask cond completion_signal",
    ),
    ("drm::GpuInfo", "amdgpu_gpu_info", "family_id gpu_counter_freq"),
]
CONSTANTS = {
    "drm::kGemMmapCommand": "DRM_AMDGPU_GEM_MMAP",
    "drm::kMapOperation": "AMDGPU_VA_OP_MAP",
    "drm::kUnmapOperation": "AMDGPU_VA_OP_UNMAP",
    "drm::kKmsHandle": "amdgpu_bo_handle_type_kms",
    "drm::kDomainGtt": "AMDGPU_GEM_DOMAIN_GTT",
    "drm::kDomainVram": "AMDGPU_GEM_DOMAIN_VRAM",
    "kfd::kMemoryWritable": "unsigned(KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE)",
    "kfd::kIoctlType": "AMDKFD_IOCTL_BASE",
    "kfd::kMemoryVram": "KFD_IOC_ALLOC_MEM_FLAGS_VRAM",
    "kfd::kMemoryUserptr": "KFD_IOC_ALLOC_MEM_FLAGS_USERPTR",
    "kfd::kMemoryDoorbell": "KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL",
    "kfd::kSignalEventLimit": "KFD_SIGNAL_EVENT_LIMIT",
    "kfd::QueueType::kPm4": "KFD_IOC_QUEUE_TYPE_COMPUTE",
    "kfd::QueueType::kAql": "KFD_IOC_QUEUE_TYPE_COMPUTE_AQL",
    "kfd::EventType::kDebug": "KFD_IOC_EVENT_DEBUG_EVENT",
    "kfd::EventType::kMemory": "KFD_IOC_EVENT_MEMORY",
    "kfd::WaitResult::kTimeout": "KFD_IOC_WAIT_RESULT_TIMEOUT",
    "kfd::Request::kGetTileConfig": "_IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG)",
    "kfd::Request::kResetEvent": "_IOC_NR(AMDKFD_IOC_RESET_EVENT)",
    "kfd::Request::kImportDmabuf": "_IOC_NR(AMDKFD_IOC_IMPORT_DMABUF)",
    "kfd::Request::kAllocateGws": "_IOC_NR(AMDKFD_IOC_ALLOC_QUEUE_GWS)",
    "kfd::Request::kSvm": "_IOC_NR(AMDKFD_IOC_SVM)",
    "kfd::Request::kAvailableMemory": "_IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY)",
    "aql::Type::kBarrierOr": "HSA_PACKET_TYPE_BARRIER_OR",
    "aql::VendorFormat::kBarrierValue": "HSA_AMD_PACKET_TYPE_BARRIER_VALUE",
    "aql::Condition::kGreaterOrEqual": "HSA_SIGNAL_CONDITION_GTE",
    "aql::kQueueProfiling": "AMD_QUEUE_PROPERTIES_ENABLE_PROFILING",
    "aql::kQueueScratchOnce": "AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE",
    "aql::kBarrierBit << 8": "1 << HSA_PACKET_HEADER_BARRIER",
    "drm::kFamilyVega": "AMDGPU_FAMILY_AI",
}


def claims():
    for structures, relation in ((PREFIXES, "<="), (WHOLE, "==")):
        for ours, theirs, fields in structures:
            yield f"sizeof(sim::{ours}) {relation} sizeof({theirs})"
            for field in fields.split():
                mine, other = field.split("=")[0], field.split("=")[-1]
                yield f"offsetof(sim::{ours}, {mine.split('[')[0]}) == offsetof({theirs}, {other})"
                yield f"sizeof(sim::{ours}{{}}.{mine}) == sizeof({theirs}{{}}.{other})"
    for ours, theirs in CONSTANTS.items():
        yield f"long(sim::{ours}) == long({theirs})"


def test_sizes_offsets_and_constants_are_those_of_the_headers(tmp_path):
    # The kernel's header asks for <drm/drm.h>, which Debian installs as <libdrm/drm.h>.
    (tmp_path / "drm").symlink_to("/usr/include/libdrm")
    includes = [f"-I{path}" for path in (ROOT / "hooks" / "sim", tmp_path, tmp_path / "drm")]
    result = subprocess.run(
        ["g++", "-std=c++20", "-fsyntax-only", *includes, "-xc++", "-"],
        input=PREAMBLE + "".join(f'static_assert({claim}, "{claim}");\n' for claim in claims()),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
