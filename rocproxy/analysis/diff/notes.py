"""What a reader must know before trusting a comparison."""

from collections.abc import Iterator

from rocproxy.analysis.collectives import rccl_processes
from rocproxy.analysis.diff.packets import COMPARED, PLACES
from rocproxy.analysis.diff.sides import COLUMNS_OF, Side
from rocproxy.analysis.transfers import WITHOUT_CALLS, WITHOUT_KERNELS, blind_spots
from rocproxy.text import ending
from rocproxy.trace import Trace
from rocproxy.trace.imported import in_words

_SWITCHES = ("HIP_", "HSA_", "GPU_", "AMD_", "ROC_", "DEBUG_CLR_", "DEBUG_HIP_")
_WITHOUT_FEATURE = {
    "timing": "lacks --timing, so times are not compared.",
    "shmem": "was recorded with --no-shmem, so rocSHMEM's commands are not compared.",
    "shmem_api": "lacks --shmem-api, so rocSHMEM's host calls are not compared.",
    "compute": "lacks --sim-compute, so the work of kernels is not compared.",
}
_LEFT_OUT = {*COLUMNS_OF, "barriers", "threads", "ranks", "gpu_times", "shmem"}
_LEFT_OUT |= {"copies", "copy_sizes", "copy_directions"}


def of_one(name: str, side: Side) -> Iterator[str]:
    """Yield the notes that concern one trace alone."""
    if side.trace.provenance:
        subject = name[0].upper() + name[1:]
        yield side.trace.provenance.remark(subject)
        yield f"Not compared, as {name} lacks them: {in_words(side.trace.lacks & _LEFT_OUT)}."
        if "symbols" in side.trace.lacks and "names" not in side.trace.lacks:
            yield f"{subject} has no mangled names, so kernels are matched by demangled names."
    if side.trace.returncode:
        yield f"The program of {name} failed, with {ending(side.trace.returncode)}."
    if side.is_empty and not side.trace.count("copies"):
        yield f"There is no packet in {name}."


def of_pair(a: Side, b: Side) -> Iterator[str]:
    """Yield how the platforms differ, and what only one side recorded."""
    platform_a, platform_b = _platform(a.trace), _platform(b.trace)
    settings = [*platform_a, *platform_b]
    if a.trace.imported or b.trace.imported:
        settings = ["GPU"] if platform_a["GPU"] and platform_b["GPU"] else []
        yield "An import does not tell its runtime and switches, which can change packets."
    for key in dict.fromkeys(settings):
        if (in_a := platform_a.get(key) or "none") != (in_b := platform_b.get(key) or "none"):
            difference = f"{key}: {in_a} in A, {in_b} in B."
            yield f"The platforms differ, which can change packets. {difference}"
    for name, one, other in (("A", a, b), ("B", b, a)):
        yield from of_one(name, one)
        for feature, note in _WITHOUT_FEATURE.items():
            only_other = uses(other.trace, feature) and not uses(one.trace, feature)
            if only_other and not one.trace.imported:
                yield f"{name} {note}"
        if one.trace.count("copies") or other.trace.count("copies"):
            yield from _on_copies(name, blind_spots(one.trace) - blind_spots(other.trace))
        if rccl_processes(other.trace) and not uses(one.trace, "rccl"):
            yield f"{name} has no calls of RCCL, so those are not compared."
        for column in (*COMPARED, *PLACES):
            if column in one.unknown_columns:
                continue  # `of_one` has named it.
            if one.lacks(column) and column in other.scanned.filled:
                if column in COMPARED:
                    yield f"{name} has nothing in the column `{column}`, so that is not compared."
                else:
                    yield f"{name} has no {'ranges' if column == 'range' else 'call sites'}."


def _on_copies(name: str, blind: set[str]) -> Iterator[str]:
    if WITHOUT_KERNELS in blind:
        yield f"{name} has no sizes of HIP's copy kernels, so only asynchronous copies are counted."
    elif WITHOUT_CALLS in blind:
        yield f"{name} has no HIP calls, so a copy that HIP splits is counted piece by piece."


def uses(trace: Trace, feature: str) -> bool:
    """Say whether the trace was recorded with an optional feature."""
    if feature == "compute":
        return trace.computed
    if feature == "rccl":
        return trace.has_calls and not trace.imported
    by_default = feature == "shmem"
    return any(launch.features.get(feature, by_default) for launch in trace.launches)


def _platform(trace: Trace) -> dict[str, str]:
    processes = trace.processes
    found = {
        "Runtime": set(processes["runtime_version"].dropna()),
        "GPU": {name for names in processes["gpu_names"].dropna() for name in names.split(", ")},
        "Plugins": {name for names in processes["plugins"].dropna() for name in names},
    }
    for launch in trace.launches:
        settings = launch.simulator or {}
        modes: list[str] = [mode for mode in ("compute", "eager", "harsh") if mode in settings]
        if settings and not modes:
            modes = ["plain"]
        found.setdefault("Simulator", set()).update(modes)
    for variable in sorted({v for listed in processes["variables"].dropna() for v in listed}):
        name, has_value, value = variable.partition("=")
        if name.startswith(_SWITCHES) and name != "HSA_TOOLS_LIB":
            found.setdefault(name, set()).add(value if has_value else "set")
    return {key: ", ".join(sorted(values)) for key, values in found.items()}
