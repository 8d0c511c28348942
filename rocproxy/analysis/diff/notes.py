"""What a reader must know before trusting a comparison."""

from collections.abc import Iterator

from rocproxy.analysis.diff.sides import COLUMNS_OF, COMPARED, Side
from rocproxy.text import ending
from rocproxy.trace import Trace
from rocproxy.trace.imported import in_words

_SWITCHES = ("HIP_", "HSA_", "GPU_", "AMD_", "ROC_", "DEBUG_CLR_", "DEBUG_HIP_")
_OPTIONAL = {
    "timing": "lacks --timing, so times are",
    "shmem": "was recorded with --no-shmem, so rocSHMEM's commands are",
    "shmem_api": "lacks --shmem-api, so rocSHMEM's host calls are",
}
_LEFT_OUT = {*COLUMNS_OF, "barriers", "threads", "ranks", "gpu_times", "shmem"}
_LEFT_OUT |= {"copies", "copy_sizes", "copy_directions"}


def of_one(name: str, side: Side) -> Iterator[str]:
    """Yield what is odd about one trace."""
    if side.trace.provenance:
        subject = name[0].upper() + name[1:]
        yield side.trace.provenance.remark(subject)
        yield f"Not compared, as {name} lacks them: {in_words(side.trace.lacks & _LEFT_OUT)}."
        if "symbols" in side.trace.lacks and "names" not in side.trace.lacks:
            yield f"{subject} has no mangled names, so kernels are matched by demangled names."
    if side.trace.returncode:
        yield f"The program of {name} failed, with {ending(side.trace.returncode)}."
    if side.packets.empty:
        yield f"There is no packet in {name}."


def of_pair(a: Side, b: Side) -> Iterator[str]:
    """Yield how the stacks differ, and what only one side recorded."""
    stack_a, stack_b = _stack(a.trace), _stack(b.trace)
    settings = [*stack_a, *stack_b]
    if a.trace.imported or b.trace.imported:
        settings = ["GPU"] if stack_a["GPU"] and stack_b["GPU"] else []
        yield "An import does not tell its runtime and switches, which can change packets."
    for key in dict.fromkeys(settings):
        if (in_a := stack_a.get(key) or "none") != (in_b := stack_b.get(key) or "none"):
            yield f"The stacks differ, which can change packets. {key}: {in_a} in A, {in_b} in B."
    for name, one, other in (("A", a, b), ("B", b, a)):
        yield from of_one(name, one)
        for feature, what in () if one.trace.imported else _OPTIONAL.items():
            if uses(other.trace, feature) and not uses(one.trace, feature):
                yield f"{name} {what} not compared."
        told = {column for lack in one.unknown for column in COLUMNS_OF.get(lack, ())}
        for column in (*COMPARED, "range", "site"):
            if column not in told and one.lacks(column) and other.packets[column].notna().any():
                if column in COMPARED:
                    yield f"{name} has nothing in the column `{column}`, so that is not compared."
                else:
                    yield f"{name} has no {'ranges' if column == 'range' else 'call sites'}."


def uses(trace: Trace, feature: str) -> bool:
    """Say whether the trace was recorded with an optional feature."""
    by_default = feature == "shmem"
    return any(launch.features.get(feature, by_default) for launch in trace.launches)


def _stack(trace: Trace) -> dict[str, str]:
    processes = trace.processes
    found = {
        "Runtime": set(processes["runtime_version"].dropna()),
        "GPU": {name for names in processes["gpu_names"].dropna() for name in names.split(", ")},
        "Plugins": {name for names in processes["plugins"].dropna() for name in names},
    }
    for launch in trace.launches:
        settings = launch.simulator or {}
        modes = [mode for mode in ("eager", "harsh") if settings.get(mode) not in (None, False)]
        found.setdefault("Simulator", set()).update(modes or ["plain"] * bool(settings))
    for variable in sorted({v for listed in processes["variables"].dropna() for v in listed}):
        name, has_value, value = variable.partition("=")
        if name.startswith(_SWITCHES) and name != "HSA_TOOLS_LIB":
            found.setdefault(name, set()).add(value if has_value else "set")
    return {key: ", ".join(sorted(values)) for key, values in found.items()}
