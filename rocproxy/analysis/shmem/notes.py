"""The reasons why rocSHMEM's traffic may be missing from a trace."""

import numpy as np
import pandas as pd

from rocproxy.text import plural
from rocproxy.trace import Trace
from rocproxy.trace.tables.shmem_commands import GETS, PUTS

_NO_IPC = ("ROCSHMEM_DISABLE_MIXED_IPC=1", "ROCSHMEM_RO_DISABLE_IPC=1")
_NO_IPC_ADVICE = f"{_NO_IPC[0]} (rocSHMEM 3.0: {_NO_IPC[1]})"
_FOR_COMMANDS = f"For reverse offload, set ROCSHMEM_BACKEND=ro {_NO_IPC_ADVICE}."
_FOR_ACCESSES = "To count those accesses, run a small input with --sim --sim-compute."


def notes(trace: Trace, operations: pd.DataFrame, accesses: pd.DataFrame) -> list[str]:
    """Return why traffic may be missing, given the commands and accesses that were counted."""
    found = [*filter(None, [bypass(trace) or _mixed_ipc(trace, operations)])]
    untraced = accesses[accesses["peer"].isna()]
    if count := int(untraced[["reads", "writes", "atomics"]].to_numpy().sum()):
        found.append(
            f"The matrix lacks {plural(count, 'access', 'accesses')} to the memory of processes "
            "that are not in this trace."
        )
    return found


def backends(trace: Trace) -> list[str]:
    """Return the backends that rocSHMEM is known to have started, such as IPC."""
    return sorted(name.upper() for name in trace.processes["shmem_backend"].dropna().unique())


def _mixed_ipc(trace: Trace, operations: pd.DataFrame) -> str | None:
    if trace.computed:
        return None
    tapped = trace.processes[trace.processes["shmem_state"] == "tapped"]
    on_device = operations["command"][operations["source"] == "device"]
    with_ipc = [not set(_NO_IPC) & set(variables) for variables in tapped["variables"]]
    shares_host = tapped["host"].duplicated(keep=False).to_numpy() & np.array(with_ipc, bool)
    if shares_host.any() and not on_device.isin((*PUTS, *GETS, "unknown")).any():
        return (
            "No put or get went through the rings. If rocSHMEM is built with IPC, those between "
            f"PEs of one host are plain GPU copies. To see them, set {_NO_IPC_ADVICE}."
        )
    return None


def bypass(trace: Trace) -> str | None:
    """If rocSHMEM's backend hides the GPU's operations, return a note that says what to do."""
    states = trace.processes["shmem_state"]
    # A launcher or a wrapper may have rocSHMEM in it too, and never start it.
    if not (states == "no_rings").any() or (states.dropna() != "no_rings").any():
        return None
    if backends(trace) == ["IPC"]:
        if trace.computed:
            return None
        return (
            "The IPC backend ran. Its kernels load and store their peers' memory, which leaves no "
            f"command. {_FOR_ACCESSES} {_FOR_COMMANDS}"
        )
    if others := [name for name in backends(trace) if name not in ("IPC", "RO")]:
        return (
            f"The {others[0]} backend ran. Its kernels drive the network card themselves, which "
            f"leaves no command. {_FOR_COMMANDS}"
        )
    return (
        f"rocSHMEM made no rings in {plural(states.count(), 'process', 'processes')}, so no device "
        "command can be seen. Either it was never started, or it chose the IPC or GDA backend, "
        f"which bypass the rings; on one node it prefers IPC. {_FOR_COMMANDS}"
    )
