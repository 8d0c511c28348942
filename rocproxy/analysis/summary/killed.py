"""The processes that a signal killed. The program's own exit status may not show them."""

from collections.abc import Iterator
from dataclasses import dataclass
from signal import Signals

from rocproxy.text import first_few
from rocproxy.trace.stored import StoredTrace

_COLUMNS = ["process", "pid", "rank", "launch", "ending", "abrupt_cause"]


@dataclass(frozen=True)
class KilledProcess:
    """A killed process. Its `signal` is known if a process of the launch waited for it."""

    process: int
    pid: int
    rank: int | None
    signal: int | None


def killed_processes(trace: StoredTrace) -> list[KilledProcess]:
    """Return the processes of the trace that were killed."""
    kills = {launch.id: launch.kills for launch in trace.launches}
    killed = []
    for row in trace.rows("processes", _COLUMNS):
        signal = kills.get(row["launch"], {}).get(row["pid"])
        # A process can also crash after it has called exit, in a destructor.
        if row["abrupt_cause"] == "signal" or (row["ending"] == "exited" and signal):
            killed.append(KilledProcess(row["process"], row["pid"], row["rank"], signal))
    return killed


def describe_killed(trace: StoredTrace) -> Iterator[str]:
    """Yield a sentence for each signal that killed a process, unless the exit status says it."""
    if trace.count("processes") == 1 and (trace.returncode or 0) < 0:
        return
    by_signal: dict[int | None, list[KilledProcess]] = {}
    for one in killed_processes(trace):
        by_signal.setdefault(one.signal, []).append(one)
    for number, killed in by_signal.items():
        names = first_few(map(_name, killed), len(killed))
        yield f"{names} {'was' if len(killed) == 1 else 'were'} killed by {_signal(number)}."


def killed_on_hang_ns(trace: StoredTrace) -> int | None:
    """Return the longest hang for which rocproxy ended a launch, or None if it ended none."""
    hangs = (launch.killed_on_hang_ns for launch in trace.launches)
    return max((ns for ns in hangs if ns is not None), default=None)


def describe_hang(trace: StoredTrace) -> str | None:
    """Return a sentence that says that rocproxy ended the run on a hang, if it did."""
    if (ns := killed_on_hang_ns(trace)) is None:
        return None
    return f"rocproxy ended the run after a hang of {ns / 1e9:.1f} seconds."


def _name(killed: KilledProcess) -> str:
    who = f"process {killed.process}" if killed.rank is None else f"rank {killed.rank}"
    return f"{who} (pid {killed.pid})"


def _signal(number: int | None) -> str:
    if number is None:
        return "a signal, or ended without calling exit, _exit or exec"
    names = {one.value: f" ({one.name})" for one in Signals}
    return f"signal {number}{names.get(number, '')}"
