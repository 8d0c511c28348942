"""The variables that a trace keeps: switches and ranks with their values, ROCm's others by name.

This module runs before the traced program starts, so it uses the standard library only.
"""

import re
from functools import lru_cache

from rocproxy.trace.masking import is_secret_name, mask_text
from rocproxy.trace.ranks import JOB_VARIABLES

ROCJITSU = "ROCJITSU_INVOCATION_DIR"
"""AMD's emulator rocjitsu sets it for the program that it starts."""

_ROCM_PREFIXES = (
    *("AMD_DIRECT_DISPATCH", "AMD_LOG_", "AMD_OCL_", "AMD_OPT_FLUSH", "AMD_SERIALIZE_"),
    *("DEBUG_CLR_", "DEBUG_HIP_", "GPU_BLIT_ENGINE_TYPE", "GPU_FORCE_BLIT_COPY_SIZE", "GPU_MAX_"),
    *("GPU_PINNED_", "GPU_STAGING_BUFFER_SIZE", "HIP_", "HSA_", "ROC_", "ROCM_", "ROCR_"),
    *("ROCSHMEM_", ROCJITSU),
)

# The switches that CLR, ROCr and rocSHMEM read. These have a text as their value.
_TEXT_SWITCHES = (
    *("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
    *("HSA_CU_MASK", "HSA_OVERRIDE_GFX_VERSION", "HSA_TOOLS_LIB", "ROC_GLOBAL_CU_MASK"),
    *("ROCSHMEM_BACKEND", "ROCSHMEM_BOOTSTRAP_SOCKET_FAMILY", "ROCSHMEM_BOOTSTRAP_SOCKET_IFNAME"),
    *("ROCSHMEM_DEBUG_LEVEL", "ROCSHMEM_GDA_PROVIDER", "ROCSHMEM_USE_IB_HCA"),
)
# These have a number or a truth value. Each stands for all names that start with it.
_NUMBER_SWITCHES = (
    *("AMD_DIRECT_DISPATCH", "AMD_LOG_LEVEL", "AMD_LOG_MASK", "AMD_OCL_WAIT_COMMAND"),
    *("AMD_OPT_FLUSH", "AMD_SERIALIZE_", "DEBUG_CLR_", "DEBUG_HIP_", "GPU_BLIT_ENGINE_TYPE"),
    *("GPU_FORCE_BLIT_COPY_SIZE", "GPU_MAX_", "GPU_PINNED_", "GPU_STAGING_BUFFER_SIZE"),
    *("HIP_ALWAYS_USE_", "HIP_ENABLE_", "HIP_FORCE_", "HIP_HIDDEN_FREE_MEM", "HIP_HOST_COHERENT"),
    *("HIP_INITIAL_DM_SIZE", "HIP_LAUNCH_BLOCKING", "HIP_MEM_POOL_", "HIP_SKIP_", "HIP_TRACE_API"),
    *("HIP_USE_", "HIP_VMEM_MANAGE_SUPPORT", "ROC_ACTIVE_WAIT_TIMEOUT", "ROC_AQL_QUEUE_SIZE"),
    *("ROC_CPU_WAIT_FOR_SIGNAL", "ROC_ENABLE_", "ROC_HMM_FLAGS", "ROC_P2P_SDMA_SIZE"),
    *("ROC_SIGNAL_POOL_SIZE", "ROC_SKIP_", "ROC_SYSTEM_SCOPE_SIGNAL", "ROC_USE_FGS_KERNARG"),
    *("HSA_ALLOCATE_QUEUE_DEV_MEM", "HSA_ASYNCEVENTS_THREAD_PRIORITY", "HSA_CHECK_"),
    *("HSA_CO_DMACOPY_SIZE", "HSA_COOP_CU_COUNT", "HSA_COREDUMP_SHOW_PROGRESS"),
    *("HSA_CU_MASK_SKIP_INIT", "HSA_DISABLE_", "HSA_DISCOVER_COPY_AGENTS", "HSA_ENABLE_"),
    *("HSA_FORCE_", "HSA_HIGH_PRECISION_MODE", "HSA_IGNORE_SRAMECC_MISREPORT", "HSA_IMAGE_"),
    *("HSA_KERNARG_POOL_SIZE", "HSA_LOADER_ENABLE_MMAP_URI", "HSA_LOCAL_MEMORY_ENABLE", "HSA_MAX_"),
    *("HSA_NO_SCRATCH_", "HSA_OVERRIDE_CPU_AFFINITY_DEBUG", "HSA_PCS_MAX_DEVICE_BUFFER_SIZE"),
    *("HSA_RESERVE_SVM", "HSA_REV_COPY_DIR", "HSA_RUNNING_UNDER_VALGRIND", "HSA_SCRATCH_"),
    *("HSA_SDMA_WAIT_IDLE", "HSA_SIGNAL_WAIT_ABORT_TIMEOUT", "HSA_SVM_GUARD_PAGES", "HSA_TOOLS_"),
    *("HSA_USE_", "HSA_USERPTR_FOR_PAGED_MEM", "HSA_WAIT_ANY_DEBUG", "HSA_XNACK", "HSA_ZFB"),
    *("ROCSHMEM_BOOTSTRAP_TIMEOUT", "ROCSHMEM_DISABLE_", "ROCSHMEM_GDA_", "ROCSHMEM_HEAP_SIZE"),
    *("ROCSHMEM_MAX_", "ROCSHMEM_RO_", "ROCSHMEM_SQ_SIZE", "ROCSHMEM_UNIQUEID_WITH_MPI"),
)
_NUMBER = r"(?i)-?[0-9]{0,20}|0x[0-9a-f]{1,16}|true|false"


def recorded_prefixes() -> list[str]:
    """Return how the variables start that the shim records.

    It records the value of `NAME=` whatever it is, and any other only if it is a number.
    """
    return [*(f"{name}=" for name in (*_TEXT_SWITCHES, *JOB_VARIABLES)), *_ROCM_PREFIXES]


@lru_cache(maxsize=256)  # The processes of a job mostly have the same.
def mask_variable(variable: str) -> str:
    """Return NAME=value if that is a switch or a rank, and otherwise NAME."""
    name, _, value = variable.partition("=")
    if name in _TEXT_SWITCHES or name in JOB_VARIABLES:
        return mask_text(variable)
    is_switch = name.startswith(_NUMBER_SWITCHES) and not is_secret_name(name)
    return variable if is_switch and re.fullmatch(_NUMBER, value) else name
