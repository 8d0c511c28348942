"""`rocproxy.recover`: store what a trace's spools still hold."""

import os
from collections.abc import Callable
from pathlib import Path

from rocproxy.capture import late
from rocproxy.capture.collector import Collector
from rocproxy.capture.spool import folder
from rocproxy.errors import TraceError
from rocproxy.trace import Trace, load
from rocproxy.trace.files import pending, store

_MOST_OBSTACLES = 8


def recover(path: str | os.PathLike[str], on_progress: Callable[[], None] = lambda: None) -> Trace:
    """Finish a trace from the spools on this host, and return it.

    It is for a trace whose collector was killed or ran out of disk, and for processes that
    outlived the program or started the runtime after its end.
    Repeating or interrupting it does no harm.

    Raises:
        TraceError: A launch cannot be finished here and now. All that could be stored has been.
    """
    pending.adopt_orphans(Path(path))
    trace = load(path)
    if not trace.launches:
        raise TraceError(
            f"{trace.path} has no record of a launch, so there is no spool to finish it from. "
            "Trace the program again."
        )
    outlived = set(trace.processes["launch"][trace.processes["ending"] == "running"])
    obstacles = []
    for launch in trace.launches:
        if not launch.finished or launch.id in outlived or late.late_processes(trace.path, launch):
            try:
                _resume(trace.path, launch, on_progress)
            except TraceError as error:
                obstacles.append(str(error))
    if obstacles:
        raise TraceError(_in_brief(obstacles))
    return load(path)


def _resume(trace: Path, launch: store.Launch, on_progress: Callable[[], None]) -> None:
    spools = Path(launch.spool)
    if not os.path.lexists(spools):
        raise TraceError(_why_absent(launch))
    if launch.finished:
        late.reopen(trace, launch)
    # Before the draining: a program that ends meanwhile may have sent more.
    pid = folder.running_program(spools)
    collector = Collector(trace, launch, on_progress)
    if pid is None:
        with late.last_collection(trace, launch):
            collector.finish(launch.returncode, launch.killed_on_hang_ns)
        return
    collector.drain()
    collector.close()
    raise TraceError(
        f"The program still runs, as pid {pid}. What it has sent so far is in the trace. Run "
        "`rocproxy recover` again when it has ended."
    )


def _why_absent(launch: store.Launch) -> str:
    if launch.host != os.uname().nodename:
        return f"Packets wait on the host {launch.host}. Run `rocproxy recover` there."
    return (
        f"The spool folder {launch.spool} is gone, as after a reboot or a clean-up. The trace "
        "keeps what it has, and stays incomplete."
    )


def _in_brief(obstacles: list[str]) -> str:
    distinct = list(dict.fromkeys(obstacles))
    others = len(distinct) - _MOST_OBSTACLES
    return " ".join(distinct[:_MOST_OBSTACLES]) + (f" And {others:,} more." if others > 0 else "")
