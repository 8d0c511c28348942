"""The command that a user runs to accept a change."""

import shlex

from rocproxy.gate.baseline import Baseline
from rocproxy.gate.platform import Platform
from rocproxy.text import first_few
from rocproxy.trace import Trace
from rocproxy.trace.files.temporary import known_as
from rocproxy.trace.masking import MASK, masked_places

_MOST_PLACES = 20
# The simulator's settings with their defaults. A trace has the last three only if they were chosen.
_SETTINGS = {"arch": "gfx90a", "gpus": 1, "kernel_us": 0} | dict.fromkeys(
    ("harsh", "cus", "memory")
)


def baseline_command(file: str, trace: Trace, platform: Platform, baseline: Baseline) -> str:
    """Return the shell command that runs the program as `trace` did, and records its counts."""
    words = ["rocproxy", "baseline", file]
    if baseline.range is not None:
        words += ["--range", baseline.range]
    if baseline.steps is not None:
        words += ["--steps", str(baseline.steps)]
    if trace.imported:
        return shlex.join([*words, "--trace", str(known_as(trace))])
    if simulator := trace.launches[0].simulator:
        words.append("--sim")
        if platform.simulator != "eager":
            words.append("--no-sim-eager")
        if simulator.get("compute"):
            words.append("--sim-compute")
        for name, default in _SETTINGS.items():
            if simulator.get(name, default) != default:
                words += [f"--sim-{name.replace('_', '-')}", str(simulator[name])]
    switches = ["env", *platform.switches] if platform.switches else []
    return shlex.join([*switches, *words, "--", *trace.command])


def masking_note(trace: Trace) -> str | None:
    """Return what must be put back before `baseline_command` is run, if anything was masked."""
    places = [] if trace.imported else [*masked_places(trace.command)]
    if not places:
        return None
    return (
        f"Secrets are masked in this command. Before you run it, replace {MASK} in the program's "
        f"{first_few(places, len(places), _MOST_PLACES)}."
    )
