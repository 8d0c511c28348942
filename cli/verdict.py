"""What every command says about a trace: whether to trust it, and why it is empty if it is."""

import os
from pathlib import Path

from rocproxy.analysis.plugins import plugin_errors, plugin_use
from rocproxy.trace import Trace

from .terminal import Terminal
from .text import plural

_DRIVER = Path("/dev/kfd")


def show_problems(terminal: Terminal, trace: Trace) -> None:
    """Say why the trace is incomplete, and what else fell short. Say nothing if all is well."""
    for problem in trace.problems:
        terminal.sentence(problem.message, label="Incomplete:", style="bold red")
    for error in plugin_errors(trace):
        terminal.sentence(error, label="Plugin failed:", style="bold red")
    notes = (note for listed in trace.processes["shmem_notes"].dropna() for note in listed)
    for note in dict.fromkeys(notes):
        terminal.sentence(note, label="rocSHMEM:", style="bold yellow")


def show_plugins(terminal: Terminal, trace: Trace) -> None:
    """Say what plugins changed, if there were any."""
    use = plugin_use(trace)
    if use.names:
        terminal.sentence(
            f"{', '.join(use.names)} replaced {plural(use.replaced, 'packet')} and injected "
            f"{use.injected:,}. The other counts are of what the program wrote.",
            label="Plugins:",
            style="bold yellow",
        )


def show_simulation(terminal: Terminal, trace: Trace) -> None:
    """Say that the GPU was simulated, if it was."""
    settings = next((launch.simulator for launch in trace.launches if launch.simulator), None)
    if settings:
        terminal.sentence(
            f"{settings['gpus']} x {settings['arch']}. Kernels computed nothing, and times mean "
            "nothing.",
            label="Simulated GPU:",
            style="bold yellow",
        )


def explain_emptiness(trace: Trace) -> str | None:
    """Return why a complete trace has no packets, and what to do about it."""
    if trace.count("packets") or not trace.complete:
        return None
    if queues := trace.count("queues"):
        return f"The program created {plural(queues, 'queue')}, but wrote no packet."
    if trace.count("shmem"):
        return "The program used rocSHMEM, but launched no kernel."
    if trace.processes["gpus"].any():
        return (
            "The program found a GPU, but created no queue. It launched no kernel, or it failed "
            "before the first one: see its own output."
        )
    if trace.processes["runtime_api"].notna().any():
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
        else "Check that it is built for AMD GPUs, and that it keeps LD_PRELOAD and HSA_TOOLS_LIB "
        "for its children. If it starts a container or a remote job, run rocproxy inside that."
    )


def _gpu_advice(trace: Trace) -> str:
    check_hidden = "Check ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES"
    if trace.simulated:
        return (
            f"{check_hidden}, and that this ROCm version knows the --sim-arch target. "
            "`rocproxy doctor --sim` looks further."
        )
    advice = _driver_advice(trace) or f"{check_hidden}."
    return f"{advice} `rocproxy doctor` looks further. To trace without a GPU, add --sim."


def _driver_advice(trace: Trace) -> str | None:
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
