"""Says which processes a signal killed."""

import signal

from rocproxy.analysis.summary.killed import KilledProcess, killed_processes
from rocproxy.text import first_few
from rocproxy.trace.stored import StoredTrace

from .terminal import Terminal


def show_killed(terminal: Terminal, trace: StoredTrace) -> None:
    """Print a line for each signal that killed a process."""
    if trace.count("processes") == 1 and (trace.returncode or 0) < 0:
        return  # The summary's first line already says so.
    by_signal: dict[int | None, list[KilledProcess]] = {}
    for one in killed_processes(trace):
        by_signal.setdefault(one.signal, []).append(one)
    for number, killed in by_signal.items():
        names = first_few(map(_name, killed), len(killed))
        verb = "was" if len(killed) == 1 else "were"
        text = f"{names} {verb} killed by {_signal(number)}."
        terminal.sentence(text, label="Killed:", style="bold red")


def _name(killed: KilledProcess) -> str:
    who = f"process {killed.process}" if killed.rank is None else f"rank {killed.rank}"
    return f"{who} (pid {killed.pid})"


def _signal(number: int | None) -> str:
    if number is None:
        return "a signal, or ended without calling exit, _exit or exec"
    names = {one.value: f" ({one.name})" for one in signal.Signals}
    return f"signal {number}{names.get(number, '')}"
