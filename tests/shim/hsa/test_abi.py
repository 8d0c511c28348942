"""The shim's own HSA declarations, against each runtime's installed headers."""

import re
import subprocess
from pathlib import Path

import pytest
from support.programs import ROOT

pytestmark = pytest.mark.every_runtime

SHIM = ROOT / "hooks" / "shim"
DECLARATION = re.compile(r"^inline (Core|Amd)<.*> (\w+)\{\};$", re.MULTILINE)

SIZES = {
    "Packet": "hsa_kernel_dispatch_packet_t",
    "Queue": "hsa_queue_t",
    "Signal": "hsa_signal_t",
    "Status": "hsa_status_t",
    "Loader": "hsa_ven_amd_loader_1_01_pfn_t",
    "TableVersion": "ApiTableVersion",
    "TimeSpan": "hsa_amd_profiling_async_copy_time_t",
    "PitchedPointer": "hsa_pitched_ptr_t",
    "Extent": "hsa_dim3_t",
}
OFFSETS = {
    "PacketSignals, workgroup_xy": "hsa_kernel_dispatch_packet_t, workgroup_size_x",
    "PacketSignals, dependencies": "hsa_barrier_and_packet_t, dep_signal",
    "PacketSignals, completion": "hsa_barrier_and_packet_t, completion_signal",
    "Queue, ring": "hsa_queue_t, base_address",
    "Queue, doorbell": "hsa_queue_t, doorbell_signal",
    "Queue, size": "hsa_queue_t, size",
    "Queue, id": "hsa_queue_t, id",
    "AmdQueue, write_index": "amd_queue_t, write_dispatch_id",
    "AmdQueue, read_index": "amd_queue_t, read_dispatch_id",
    "AmdSignal, value": "amd_signal_t, value",
    "AmdSignal, start": "amd_signal_t, start_ts",
    "AmdSignal, end": "amd_signal_t, end_ts",
    "SystemEvent, agent": "hsa_amd_event_t, memory_fault.agent",
    "SystemEvent, address": "hsa_amd_event_t, memory_fault.virtual_address",
    "PointerInfo, type": "hsa_amd_pointer_info_t, type",
    "PointerInfo, owner": "hsa_amd_pointer_info_t, agentOwner",
    "TableVersion, bytes": "ApiTableVersion, minor_id",
    "RootTable, core": "HsaApiTable, core_",
    "RootTable, amd": "HsaApiTable, amd_ext_",
    "Loader, iterate_loaded_code_objects": "hsa_ven_amd_loader_1_01_pfn_t, "
    "hsa_ven_amd_loader_executable_iterate_loaded_code_objects",
    "Loader, loaded_code_object_get_info": "hsa_ven_amd_loader_1_01_pfn_t, "
    "hsa_ven_amd_loader_loaded_code_object_get_info",
}
CONSTANTS = {
    "kInvalidType": "HSA_PACKET_TYPE_INVALID",
    "kError": "HSA_STATUS_ERROR",
    "kUserSignal": "AMD_SIGNAL_KIND_USER",
    "kMemoryFaultEvent": "HSA_AMD_GPU_MEMORY_FAULT_EVENT",
    "kGpuDevice": "HSA_DEVICE_TYPE_GPU",
    "kGlobalSegment": "HSA_REGION_SEGMENT_GLOBAL",
    "kKernargFlag": "HSA_REGION_GLOBAL_FLAG_KERNARG",
    "kCoarseGrainedFlag": "HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED",
    "PoolInfo::kGlobalFlags": "HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS",
    "kKernelSymbol": "HSA_SYMBOL_KIND_KERNEL",
    "kLoaderExtension": "HSA_EXTENSION_AMD_LOADER",
    "kGpuOnlySignal": "HSA_AMD_SIGNAL_AMD_GPU_ONLY",
    "kSharedSignal": "HSA_AMD_SIGNAL_IPC",
    "kUnknownPointer": "HSA_EXT_POINTER_TYPE_UNKNOWN",
    "kLockedPointer": "HSA_EXT_POINTER_TYPE_LOCKED",
    "CopyDirection::kToDevice": "hsaHostToDevice",
    "CopyDirection::kToHost": "hsaDeviceToHost",
    "SystemInfo::kTimestamp": "HSA_SYSTEM_INFO_TIMESTAMP",
    "SystemInfo::kTimestampFrequency": "HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY",
    "AgentInfo::kName": "HSA_AGENT_INFO_NAME",
    "AgentInfo::kQueueMinSize": "HSA_AGENT_INFO_QUEUE_MIN_SIZE",
    "AgentInfo::kQueueMaxSize": "HSA_AGENT_INFO_QUEUE_MAX_SIZE",
    "kCooperativeQueue": "HSA_QUEUE_TYPE_COOPERATIVE",
    "AgentInfo::kNode": "HSA_AGENT_INFO_NODE",
    "AgentInfo::kDevice": "HSA_AGENT_INFO_DEVICE",
    "RegionInfo::kSegment": "HSA_REGION_INFO_SEGMENT",
    "RegionInfo::kGlobalFlags": "HSA_REGION_INFO_GLOBAL_FLAGS",
    "SymbolInfo::kType": "HSA_EXECUTABLE_SYMBOL_INFO_TYPE",
    "SymbolInfo::kNameLength": "HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH",
    "SymbolInfo::kName": "HSA_EXECUTABLE_SYMBOL_INFO_NAME",
    "SymbolInfo::kAgent": "HSA_EXECUTABLE_SYMBOL_INFO_AGENT",
    "SymbolInfo::kKernelObject": "HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT",
    "CodeObjectInfo::kBase": "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE",
    "CodeObjectInfo::kBytes": "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE",
    "CodeObjectInfo::kUriLength": "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH",
    "CodeObjectInfo::kUri": "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI",
}


def run_probe(runtime, folder, body):
    """Compile and run C++ that sees both our declarations (as `ours`) and the runtime's."""
    names = ("hsa_api_trace", "amd_hsa_queue", "amd_hsa_signal", "hsa_ven_amd_loader")
    includes = "".join(f'#include "{headers_of(runtime) / name}.h"\n' for name in names)
    source = folder / "probe.cpp"
    source.write_text(
        f'#include <cstdio>\n#include "hsa/api.cpp"\n{includes}'
        f"namespace ours = rocproxy::hsa;\nint main() {{\n{body}\n}}\n"
    )
    flags = ["-std=c++20", "-w", "-DAMD_INTERNAL_BUILD", f"-I{SHIM}"]
    subprocess.run(["g++", *flags, source, "-o", folder / "probe"], check=True)
    return subprocess.run([folder / "probe"], check=True, capture_output=True, text=True).stdout


def headers_of(runtime):
    candidates = (Path(parent, "include", "hsa") for parent in runtime.libraries.parents)
    return next(path for path in candidates if path.exists())


def test_sizes_offsets_and_constants_equal_the_headers(runtime, tmp_path):
    pairs = [(f"sizeof(ours::{a})", f"sizeof({b})") for a, b in SIZES.items()]
    pairs += [(f"offsetof(ours::{a})", f"offsetof({b})") for a, b in OFFSETS.items()]
    pairs += [(f"long(ours::{a})", f"long({b})") for a, b in CONSTANTS.items()]
    body = "\n".join(f'if ({a} != {b}) puts("{a}");' for a, b in pairs)
    assert run_probe(runtime, tmp_path, body) == ""


def test_each_function_is_patched_in_its_own_slot_or_not_at_all(runtime, tmp_path):
    header = (headers_of(runtime) / "hsa_api_trace.h").read_text()
    functions = DECLARATION.findall((SHIM / "hsa" / "api.h").read_text())
    lines = [
        "static HsaApiTableContainer real;",
        "memset(&real.core.version + 1, 1, sizeof real.core - sizeof real.core.version);",
        "memset(&real.amd_ext.version + 1, 1, sizeof real.amd_ext - sizeof real.amd_ext.version);",
        "if (!ours::adopt_tables(reinterpret_cast<ours::RootTable&>(real.root))) return 1;",
    ]
    for table, name in functions:
        slot = f"(void*)&real.{'core' if table == 'Core' else 'amd_ext'}.hsa_{name}_fn"
        expected = slot if f"hsa_{name}_fn" in header else "nullptr"
        found = f"ours::locate(ours::k{table}, ours::{name}.kSlot)"
        lines.append(f'printf("{name} %d\\n", {found} == {expected});')

    results = dict(map(str.split, run_probe(runtime, tmp_path, "\n".join(lines)).splitlines()))
    assert len(results) > 40
    assert results == {name: "1" for _, name in functions}
