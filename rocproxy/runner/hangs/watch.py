"""Watches a launch for work that is stuck, and for a program that has fallen silent."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from rocproxy.analysis import status as statuses
from rocproxy.analysis.status.model import Place, Status
from rocproxy.errors import TraceError
from rocproxy.runner.children.family import end_family
from rocproxy.runner.hangs.policy import Hang, HangPolicy, Idle
from rocproxy.runner.hangs.stalls import Stalls, StandstillTimer
from rocproxy.runner.program import Process
from rocproxy.trace.files import store
from rocproxy.trace.files.snapshots import Snapshot, running_snapshots

_PAUSE_SECONDS = 0.25
_PAUSE_PER_COST = 10  # a round that takes long comes less often
_LONGEST_PAUSE_SECONDS = 2.0
# Work that has stood still for this long is followed from status to status.
_SUSPECT_SECONDS = 1.0
# A move can take this long to reach the trace.
_LAG_SECONDS = 1.5

_Event = TypeVar("_Event", Hang, Idle)


class HangWatch:
    """Applies a policy to a program, on a thread of its own, until `stop`."""

    def __init__(
        self, policy: HangPolicy, trace: Path, launch: store.Launch, program: Process
    ) -> None:
        self._policy, self._trace, self._launch, self._program = policy, trace, launch, program
        self._after = policy.after or math.inf
        self.fatal: Hang | None = None  # the hang for which the program was ended
        self._timer, self._stalls = StandstillTimer(), Stalls()
        self._examined: dict[int, int] = {}  # the times of the snapshots in the last status
        self._reported: dict[Place, int] = {}  # when each had last moved, as of the last report
        self._activity: object = None
        self._silent_seconds = 0.0
        self._is_silence_judged = False
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="rocproxy-hangs", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stop watching, once any killing is over."""
        self._stopped.set()
        self._thread.join()

    def _watch(self) -> None:
        pause = _PAUSE_SECONDS
        while not self.fatal and not self._stopped.wait(pause):
            started, has_examined = time.thread_time(), bool(self._examined)
            # A trace that cannot be read is the collector's to report, and is no hang.
            with suppress(TraceError, OSError):
                snapshots = running_snapshots(self._trace, self._launch.id)
                self._watch_work(snapshots)
                self._watch_silence(snapshots, pause)
            # The first status also imports libraries, which says nothing of the cost of the next.
            is_first = self._examined and not has_examined
            cost = 0 if is_first else time.thread_time() - started
            pause = min(max(cost * _PAUSE_PER_COST, _PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)

    def _watch_work(self, snapshots: dict[int, Snapshot]) -> None:
        if self._timer.seconds(snapshots) < min(_SUSPECT_SECONDS, self._after / 2):
            self._stalls.forget()
            return
        times = {process: snapshot.time for process, snapshot in snapshots.items()}
        if times == self._examined:
            return
        self._examined = times
        found = self._status()
        stalls = self._stalls.update(found, self._timer.pe_moved)
        stuck = [one for one in stalls if one.seconds >= self._after]
        if all(one.since <= self._reported.get(one.place, -1) for one in stuck):
            return
        # The report shows all work, so what is not overdue yet needs no report of its own later.
        self._reported |= {one.place: one.since for one in stalls}
        places = tuple(one.place for one in sorted(stuck, key=lambda one: one.since))
        hang = Hang(max(one.seconds for one in stuck), found, self._policy.kill, places)
        self.fatal = hang if hang.kills else None
        try:
            _report(self._policy.report, hang)
        finally:
            if hang.kills:
                end_family(self._program, self._launch.spool)

    def _watch_silence(self, snapshots: dict[int, Snapshot], pause: float) -> None:
        activity = [_movement(snapshot) for snapshot in snapshots.values()], self._last_stored()
        if activity != self._activity:
            self._activity, self._silent_seconds, self._is_silence_judged = activity, 0.0, False
            return
        # Pauses are added up, so that the time for which we were stopped does not count.
        self._silent_seconds += pause
        if self._is_silence_judged or self._silent_seconds < self._after + _LAG_SECONDS:
            return
        self._is_silence_judged = True
        found = self._status()
        has_work = any(one.has_work and one.ending == "running" for one in found.processes)
        if not has_work and not self._stopped.is_set():
            _report(self._policy.report_idle, Idle(self._silent_seconds, found))

    def _last_stored(self) -> int:
        """Return when a process last got a new packet, copy, range, kernel or queue, or ended."""
        folders = [self._trace / table for table in ("processes", "queues")]
        # Their parts are replaced by renaming, and only when a count has changed.
        return max(folder.stat().st_mtime_ns for folder in folders)

    def _status(self) -> Status:
        return statuses.status(self._trace, self._launch.id)


def _movement(snapshot: Snapshot) -> object:
    values = [(signal.handle, signal.value) for signal in snapshot.signals if signal.on_gpu]
    return snapshot.queues, values, snapshot.shmem and snapshot.shmem.position


def _report(report: Callable[[_Event], None], event: _Event) -> None:
    try:
        report(event)
    except Exception:
        logging.getLogger("rocproxy").exception("The report of a hang failed.")
