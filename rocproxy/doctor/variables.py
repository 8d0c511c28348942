"""Checks the environment. Reports get shared, so only values that we understand are shown."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from rocproxy.doctor.diagnosis import Diagnosis, Severity

_HIP_FILTERS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_FILTERS = ("ROCR_VISIBLE_DEVICES", *_HIP_FILTERS, "GPU_DEVICE_ORDINAL")

_OVERRIDDEN = "would let HIP send packets past the proxy, so rocproxy sets it to 0"
# A variable's harmless value, and what any other does.
_SUBMIT_PATH = {
    "DEBUG_CLR_DIRECT_DOORBELL": ("0", _OVERRIDDEN),
    "DEBUG_CLR_AQL_DEV_QUEUE": ("0", "has HIP put its rings in device memory"),
    "HSA_ALLOCATE_QUEUE_DEV_MEM": ("0", "puts the GPU's rings in device memory"),
    "AMD_DIRECT_DISPATCH": ("1", "has a worker thread of HIP send the packets, not the caller"),
    "AMD_SERIALIZE_KERNEL": ("0", "makes HIP wait around each kernel"),
    "AMD_SERIALIZE_COPY": ("0", "makes HIP wait around each copy"),
    "HIP_LAUNCH_BLOCKING": ("0", "makes HIP wait for each kernel"),
    "HSA_ENABLE_SDMA": ("1", "has kernels do the copies in place of the copy engines"),
    "GPU_MAX_HW_QUEUES": ("4", "changes how many queues HIP's streams share"),
    "HSA_OVERRIDE_GFX_VERSION": ("", "makes the GPU pass for another target"),
}
_PROFILERS = ("ROCP_TOOL_LIBRARIES", "ROCP_TOOL_LIB", "ROCPROFILER_REGISTER_LIBRARY")
_TOOLS = ("HSA_TOOLS_LIB", "LD_PRELOAD", *_PROFILERS)
_GPU_TOOL = re.compile("rocprof|roctracer|rocm-debug-agent|omnitrace|libTAU|scorep|hpcrun")
_EXPLAINED = {*_FILTERS, *_SUBMIT_PATH, *_TOOLS}
_RELATED = re.compile("(AMD|DEBUG_CLR|DEBUG_HIP|GPU|HIP|HSA|ROC|ROCM|ROCR|ROCP|ROCPROF(ILER)?)_")


def check_variables(env: Mapping[str, str], gpus: int | None) -> list[Diagnosis]:
    """Check what hides GPUs or changes their packets. `gpus` is how many the runtime shows."""
    findings = [*_filters(env, gpus), *_submit_path(env), *_others(env)]
    return findings or [
        Diagnosis("variables", Severity.OK, "None hides a GPU or changes its packets.")
    ]


def check_tools(env: Mapping[str, str]) -> list[Diagnosis]:
    """Check for other tools that would share a process with the shim."""
    findings = [
        _tool(name, library)
        for name in _TOOLS
        for library in _libraries(env.get(name, ""))
        if not Path(library).name.startswith("librocproxy_")
    ]
    return findings or [Diagnosis("tools", Severity.OK, "No other tool is set to load.")]


def _filters(env: Mapping[str, str], gpus: int | None) -> Iterator[Diagnosis]:
    obeyed_by_hip = next((name for name in _HIP_FILTERS if env.get(name)), None)
    for name in filter(env.__contains__, _FILTERS):
        setting, fix = f"{name}={env[name]}", f"Correct it, or `unset {name}`."
        if name == "ROCR_VISIBLE_DEVICES" and gpus == 0:
            yield Diagnosis("variables", Severity.PROBLEM, f"{setting} leaves no GPU.", fix)
        elif name == obeyed_by_hip and gpus and not _selects_a_gpu(env[name], gpus):
            message = f"{setting} hides every GPU from HIP: the last index is {gpus - 1}."
            yield Diagnosis("variables", Severity.PROBLEM, message, fix)
        elif not env[name]:
            message = f"{name} is set but empty, which can hide every GPU."
            yield Diagnosis("variables", Severity.WARNING, message, fix)
        else:
            yield Diagnosis("variables", Severity.NOTE, f"{setting} limits the GPUs in use.")


def _selects_a_gpu(choice: str, gpus: int) -> bool:
    first = choice.partition(",")[0]  # HIP stops at the first entry that is no GPU.
    return first.startswith("GPU-") or first in map(str, range(gpus))


def _submit_path(env: Mapping[str, str]) -> Iterator[Diagnosis]:
    for name, (harmless, effect) in _SUBMIT_PATH.items():
        if env.get(name, "") not in ("", harmless):
            fix = f"Unless you mean it, `unset {name}`."
            yield Diagnosis("variables", Severity.WARNING, f"{name}={env[name]} {effect}.", fix)


def _others(env: Mapping[str, str]) -> Iterator[Diagnosis]:
    settings = [
        f"{name}={value}" if re.fullmatch(r"-?\d{1,3}", value) else name
        for name, value in sorted(env.items())
        if _RELATED.match(name) and name not in _EXPLAINED
    ]
    if settings:
        yield Diagnosis("variables", Severity.NOTE, f"Also set: {', '.join(settings)}")


def _libraries(listed: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|([^\s:"]+)', listed)]


def _tool(name: str, library: str) -> Diagnosis:
    fix = f"Take it out of {name}"
    if "/" in library and "$" not in library and not os.access(library, os.F_OK):
        message = f"{name} names {library}, which does not exist."
        return Diagnosis("tools", Severity.WARNING, message, f"{fix}.")
    if name == "LD_PRELOAD" and not _GPU_TOOL.search(Path(library).name):
        return Diagnosis("tools", Severity.NOTE, f"{name} loads {library}.")
    message = f"{name} loads {library}, which may change or add packets unseen."
    return Diagnosis(
        "tools", Severity.WARNING, message, f"{fix} if the self-test or a trace fails."
    )
