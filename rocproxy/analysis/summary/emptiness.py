"""Why a trace has no packets, and what to do about it."""

import os
from pathlib import Path

from rocproxy.text import plural
from rocproxy.trace.stored import StoredTrace

_DRIVER = Path("/dev/kfd")


def explain_emptiness(trace: StoredTrace) -> str | None:
    """Return why a complete trace has no packets and no copies, and what to do about it."""
    if trace.count("packets") or trace.count("copies") or not trace.complete:
        return None
    if queues := trace.count("queues"):
        return f"The program created {plural(queues, 'queue')}, but wrote no packet."
    if trace.count("shmem"):
        return "The program used rocSHMEM, but launched no kernel."
    processes = trace.rows("processes", ["gpus", "runtime_api"])
    if any(process["gpus"] for process in processes):
        return (
            "The program found a GPU, but created no queue. It launched no kernel, or it failed "
            "before the first one: see its own output."
        )
    if any(process["runtime_api"] is not None for process in processes):
        return "The ROCm runtime started, but found no GPU. " + _gpu_advice(trace)
    if any(launch.tally.never_attached for launch in trace.launches):
        return (
            "The program loaded the ROCm runtime, but hsa_init failed or was never called. "
            + _gpu_advice(trace)
        )
    # A process that is killed cannot tell us that it had loaded the runtime.
    killed = (trace.returncode or 0) < 0
    return "The program never started the ROCm (HSA) runtime. " + (
        _gpu_advice(trace)
        if killed and _driver_advice(trace)
        else "Check that it is built for AMD GPUs. If it starts a container or a remote job, run "
        "rocproxy inside that."
    )


def _gpu_advice(trace: StoredTrace) -> str:
    check_hidden = "Check ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES"
    if trace.simulated:
        return (
            f"{check_hidden}, and that this ROCm version knows the --sim-arch target. "
            "`rocproxy doctor --sim` looks further."
        )
    if "--sim" in trace.command:
        return "--sim went to the program. Put it first: `rocproxy trace --sim -- app`."
    advice = _driver_advice(trace) or f"{check_hidden}."
    return f"{advice} `rocproxy doctor` looks further. To trace without a GPU, add --sim."


def _driver_advice(trace: StoredTrace) -> str | None:
    """Return what is wrong with this machine's driver, if the trace was recorded on a real one."""
    if trace.simulated or {launch.host for launch in trace.launches} != {os.uname().nodename}:
        return None
    if not _DRIVER.exists():
        return (
            f"No AMD GPU is visible here: {_DRIVER} is missing (a container needs "
            f"--device {_DRIVER} --device /dev/dri)."
        )
    if not os.access(_DRIVER, os.R_OK | os.W_OK):
        return f"You may not open {_DRIVER}: join the group that owns it, usually render."
    return None
