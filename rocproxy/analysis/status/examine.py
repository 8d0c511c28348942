"""Where each queue stands and why it waits, from a live trace or a finished one.

The read index only says that a slot was consumed. A packet counts as finished when its own
completion signal or GPU time shows so, or that of a later packet with the barrier bit.
"""

import os
from dataclasses import replace

import pyarrow as pa

from rocproxy.analysis.status import rows as status_rows
from rocproxy.analysis.status.collectives import collective_problems
from rocproxy.analysis.status.kernels import running_kernels
from rocproxy.analysis.status.logged import logged_status
from rocproxy.analysis.status.model import (
    Callback,
    OpenCall,
    ProcessStatus,
    QueueStatus,
    State,
    Status,
    Work,
)
from rocproxy.analysis.status.shmem import AllPes
from rocproxy.analysis.status.signals import Signals, cycles
from rocproxy.trace import Trace, load
from rocproxy.trace.files.snapshots import CallSnapshot, QueueSnapshot, Snapshot, read_snapshot
from rocproxy.trace.records import Row

_BEHIND = 256  # the shim reads the signals of this many packets before the read index
_AHEAD = 16  # and of this many after it


def status(path: str | os.PathLike[str], launch: str | None = None) -> Status:
    """Return where the trace's processes stand, or those of one launch.

    Only the parts that hold each queue's last packets are read.
    """
    trace = load(path)
    if trace.imported and trace.queues["error"].notna().any():
        return logged_status(trace)
    trace.require(
        "queue_state",
        "does not tell how far a queue got or what its signals held. To see why a program waits, "
        "run it with `rocproxy trace`. `rocproxy packets` lists what the source has.",
    )
    queues: dict[int, list[Row]] = {}
    for row in _rows(trace, "queues"):
        queues.setdefault(row["process"], []).append(row)
    rows = _rows(trace, "processes")
    pes = AllPes(trace.path, rows)
    processes = [
        replace(_process(trace, row, queues.get(row["process"], [])), shmem=pes.status_of(row))
        for row in rows
        if launch in (None, row["launch"])
    ]
    processes.sort(key=lambda process: (process.rank or 0, process.process))
    finished = bool(trace.launches) and all(one.finished for one in trace.launches)
    is_emulated = trace.computed or trace.on_rocjitsu
    collectives = collective_problems(trace, rows)
    return Status(str(path), trace.simulated, finished, processes, is_emulated, collectives)


def packet_rates(before: Status, after: Status) -> dict[int, float]:
    """Return the packets that each queue consumed per second, between two snapshots."""
    earlier = {
        queue.queue: (process.time, queue.consumed)
        for process in before.processes
        for queue in process.queues
    }
    rates = {}
    for process in after.processes:
        for queue in process.queues:
            time, consumed = earlier.get(queue.queue, (None, 0))
            if time is not None and process.time is not None:
                rates[queue.queue] = (queue.consumed - consumed) * 1e9 / max(process.time - time, 1)
    return rates


def _rows(trace: Trace, table: str) -> list[Row]:
    rows: list[Row] = pa.Table.from_pandas(getattr(trace, table)).to_pylist()
    return rows


def _process(trace: Trace, row: Row, queue_rows: list[Row]) -> ProcessStatus:
    path = trace.path
    snapshot = read_snapshot(path, row["process"])
    seen = snapshot or Snapshot(row["launch"], False, 0, [], [])
    shown = [one for one in queue_rows if one["destroyed"] is None or one["error"] or seen.fault]
    snapshots = {one.queue: one for one in seen.queues}
    queues = [_Queue(one, snapshots.get(one["queue"]), seen, row["ending"]) for one in shown]
    wanted = {queue.status.queue: queue.wanted for queue in queues}
    packets = status_rows.packets(path, row["process"], wanted)
    signals = _signals(seen, queues)
    for queue in queues:
        queue.keep_unfinished(packets[queue.status.queue], signals)
    recent = status_rows.recent(path, "copies", row["process"])
    copy_rows = [
        copy
        for copy in signals.latest_known_in(recent)
        if copy["bytes"] and copy["time"] <= seen.time and not signals.show_finished(copy)
    ]
    signals.owe(copy_rows)
    copies = [signals.work(copy, consumed=True) for copy in copy_rows]
    blocked = [work for queue in queues if (work := queue.describe(signals))]
    deadlocks = cycles([*blocked, *(copy for copy in copies if copy.waits)])
    deadlocked = {ref.queue for cycle in deadlocks for ref in cycle}
    for queue in queues:
        queue.judge(seen, deadlocked=queue.status.queue in deadlocked)
    return ProcessStatus(
        **{name: row[name] for name in ("process", "pid", "rank", "host", "ending", "exit_status")},
        time=snapshot.time if snapshot else None,
        wall_time=snapshot.time + (row["wall_offset"] or 0) if snapshot else None,
        fault=seen.fault,
        queues=[queue.status for queue in queues],
        copies=copies,
        host_waits=signals.host_waits(),
        cycles=deadlocks,
        callback=_callback(seen),
        calls=[_open_call(call, seen.time) for call in seen.calls],
        kernels=running_kernels(trace, row["process"], seen),
    )


def _open_call(call: CallSnapshot, now: int) -> OpenCall:
    names = "call", "api", "tid", "stream", "range", "site", "polls"
    return OpenCall(
        **{name: getattr(call, name) for name in names},
        age=max(now - call.start, 0),
        poll_age=None if call.last_poll is None else max(now - call.last_poll, 0),
    )


def _callback(snapshot: Snapshot) -> Callback | None:
    running = snapshot.callback
    return Callback(running.tid, max(snapshot.time - running.since, 0)) if running else None


def _signals(snapshot: Snapshot, queues: list["_Queue"]) -> Signals:
    """Return the signals whose values still hold at the queues' indices."""
    signals = {signal.handle: signal for signal in snapshot.signals}
    for signal in snapshot.signals_at_error:
        signals.setdefault(signal.handle, replace(signal, waiters=[]))
    if any(queue.outran_snapshot for queue in queues):
        # The process went on after its last snapshot. Only what had finished then still holds.
        return Signals((signal for signal in signals.values() if not signal.is_up), snapshot.time)
    return Signals(signals.values(), snapshot.time)


class _Queue:
    """Works out one queue's status. Call `keep_unfinished`, `describe` and `judge` in turn."""

    def __init__(
        self, row: Row, seen: QueueSnapshot | None, snapshot: Snapshot, ending: str
    ) -> None:
        first = row["first_index"]
        indices = {name: first + row[name] for name in ("reserved", "submitted", "consumed")}
        self.outran_snapshot = False
        if seen:
            # A live process is shown as of its snapshot, and a dead one as it was last known.
            self.outran_snapshot = ending != "running" and indices["consumed"] > seen.consumed
            for name, later in indices.items():
                indices[name] = max(getattr(seen, name), 0 if ending == "running" else later)
        self._proxied = row["proxied"]
        self.status = QueueStatus(
            **{name: row[name] for name in ("queue", "gpu", "size", "error")},
            **indices,
            still_for=snapshot.time - seen.moved if seen and not self.outran_snapshot else None,
        )
        end = indices["submitted"]
        self.wanted = status_rows.Wanted(
            first=max(first, indices["consumed"] - _BEHIND) if self._proxied else end,
            end=end,
            before=seen.grew if seen and seen.submitted == end else None,
        )
        self._lacks_last = False
        self._consumed: list[Row] = []
        self._queued: list[Row] = []

    def keep_unfinished(self, packets: pa.Table, signals: Signals) -> None:
        """Keep the packets that are not known to be finished, and note their signals."""
        consumed = self.status.consumed
        rows = status_rows.between(packets, 0, consumed).to_pylist()
        # The last packets may not have been recorded, as in a pause. Then nothing is known of them.
        self._lacks_last = (rows[-1]["index"] + 1 if rows else self.wanted.first) < consumed
        signals.note_consumed(rows)
        for row in rows:
            if not signals.show_finished(row):
                self._consumed.append(row)
            elif row["barrier"]:
                self._consumed.clear()
        queued = status_rows.between(packets, consumed, self.status.submitted)
        self._queued = queued.slice(0, _AHEAD).to_pylist()
        signals.owe([*self._consumed, *signals.known_in(queued)])

    def describe(self, signals: Signals) -> Work | None:
        """Fill in the unfinished packets, and return the first that waits for a signal."""
        status = self.status
        works = [signals.work(row, consumed=True) for row in self._consumed]
        if self._queued and works and works[-1].stage == "consumed":
            # The read index can pass a barrier that still waits.
            works[-1] = replace(works[-1], waits=signals.still_owed(self._consumed[-1]))
        # A packet with the barrier bit starts only when all earlier ones have finished. It can be
        # consumed before it starts, so those earlier ones are only presumed to be finished.
        front = max((at for at, row in enumerate(self._consumed) if row["barrier"]), default=0)
        if not status.error:
            front = next((at for at in range(front) if works[at].waiters), front)
        works += [signals.work(row, consumed=False) for row in self._queued]
        status.oldest = works[0] if works else None
        status.presumed_finished, status.unfinished = front, works[front:]
        status.more = status.submitted - status.consumed - len(self._queued)
        return next((work for work in status.unfinished if work.waits), None)

    def judge(self, snapshot: Snapshot, deadlocked: bool) -> None:
        """Set the queue's state and, if it failed, the packets that may be the cause."""
        status, size = self.status, self.status.size or 0
        # HIP keeps one slot free.
        status.full = size > 0 and status.submitted - status.consumed >= size - 1
        if status.reserved > status.submitted and status.submitted - status.consumed < size:
            status.unfilled = status.submitted
        faulted = snapshot.fault is not None and snapshot.fault.gpu == status.gpu
        if culprits := [one for one in snapshot.kernels if one.fault]:
            status.suspects = [one.index for one in culprits if one.queue == status.queue]
        elif status.error or faulted:
            status.suspects = [
                one.index for one in status.unfinished if one.index <= status.consumed
            ]
        status.state = "deadlocked" if deadlocked and not status.suspects else self._state()

    def _state(self) -> State:
        status = self.status
        if status.error or status.suspects:
            return "failed"
        if not self._proxied:
            return "unproxied"
        if any(work.waits for work in status.unfinished if work.index <= status.consumed):
            return "waiting"
        if status.submitted > status.consumed:
            return "busy"
        if status.unfilled is not None:
            return "unfilled"
        if any(work.stage == "unsignalled" for work in status.unfinished):
            return "busy"
        return "unconfirmed" if status.unfinished or self._lacks_last else "idle"
