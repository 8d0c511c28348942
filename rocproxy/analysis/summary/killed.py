"""The processes that a signal killed. The program's own exit status may not show them."""

from dataclasses import dataclass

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
