"""The reasons why rocSHMEM's traffic may be missing from a trace."""

import numpy as np
import pandas as pd

from rocproxy.text import plural
from rocproxy.trace import Trace
from rocproxy.trace.tables.shmem_commands import GETS, PUTS

_NO_IPC = ("ROCSHMEM_DISABLE_MIXED_IPC=1", "ROCSHMEM_RO_DISABLE_IPC=1")
_NO_IPC_ADVICE = f"{_NO_IPC[0]} (rocSHMEM 3.0: {_NO_IPC[1]})"


def notes(trace: Trace, operations: pd.DataFrame) -> list[str]:
    """Return why rocSHMEM's traffic may be missing. `operations` counts what was recorded."""
    if note := bypass(trace):
        return [note]
    tapped = trace.processes[trace.processes["shmem_state"] == "tapped"]
    on_device = operations["command"][operations["source"] == "device"]
    with_ipc = [not set(_NO_IPC) & set(variables) for variables in tapped["variables"]]
    shares_host = tapped["host"].duplicated(keep=False).to_numpy() & np.array(with_ipc, bool)
    if shares_host.any() and not on_device.isin((*PUTS, *GETS, "unknown")).any():
        return [
            "No put or get went through the rings. If rocSHMEM is built with IPC, those between "
            f"PEs of one host are plain GPU copies. To see them, set {_NO_IPC_ADVICE}."
        ]
    return []


def bypass(trace: Trace) -> str | None:
    """If rocSHMEM made no rings, return a note that says so and how to change it."""
    states = trace.processes["shmem_state"]
    # A launcher or a wrapper may have rocSHMEM in it too, and never start it.
    if not (states == "no_rings").any() or (states.dropna() != "no_rings").any():
        return None
    return (
        f"rocSHMEM made no rings in {plural(states.count(), 'process', 'processes')}, so no device "
        "command can be seen. Either it was never started, or it chose the IPC or GDA backend, "
        "which bypass the rings; on one node it prefers IPC. For reverse offload, set "
        f"ROCSHMEM_BACKEND=ro {_NO_IPC_ADVICE}."
    )
