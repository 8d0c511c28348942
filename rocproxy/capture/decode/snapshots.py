"""Reads the shim's snapshots from a spool, by the contract in spool.h."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.capture.decode.clock import Clock
from rocproxy.capture.decode.process import Process
from rocproxy.capture.spool import layout
from rocproxy.capture.spool.layout import ChunkKind, SignalSource
from rocproxy.capture.spool.reader import Spool
from rocproxy.trace.files.snapshots import (
    CallbackSnapshot,
    Fault,
    QueueSnapshot,
    SignalSnapshot,
    Snapshot,
)
from rocproxy.trace.files.store import queue_number

_BUFFER = np.dtype(
    [
        ("snapshot", layout.SNAPSHOT),
        ("queues", layout.QUEUE_SNAPSHOT, layout.MAX_QUEUES),
        ("signals", layout.SIGNAL_SNAPSHOT, layout.MAX_SNAPSHOT_SIGNALS),
    ]
)


class Buffers(NamedTuple):
    """The newest whole buffer, and the one from the last error."""

    newest: np.void
    at_error: np.void | None

    @property
    def ticks(self) -> int:
        """When the newest was filled."""
        return int(self.newest["snapshot"]["ticks"])


def read_buffers(spool: Spool) -> Buffers | None:
    """Return the spool's buffers, or None if none is whole."""
    size = layout.BUFFERS * _BUFFER.itemsize
    spans = spool.surviving(spool.spans_of(ChunkKind.SNAPSHOTS, {}))
    if not spans or spans[0].size != size:
        return None
    # A copy goes in no fixed order. So the sequences come from one before it and one after it.
    before, buffers, after = copies = np.empty((3, layout.BUFFERS), _BUFFER)
    for copy in copies:
        spool.read(spans[0], copy.view(np.uint8))
    sequences = before["snapshot"]["sequence"] * (before["snapshot"] == after["snapshot"])
    if not sequences.any():
        return None
    return Buffers(buffers[sequences.argmax()], buffers[-1] if sequences[-1] else None)


def decode(buffers: Buffers, process: Process, launch: str, running: bool) -> Snapshot:
    """Return the snapshot. The process's clock must cover the buffers' ticks."""
    snapshot, clock = buffers.newest["snapshot"], process.clock
    queues = buffers.newest["queues"][: snapshot["queues"]]
    indices = queues[["queue", "reserved", "submitted", "consumed"]].tolist()
    moved, grew = (clock.each(queues[name].tolist()) for name in ("moved", "grew"))
    fault = Fault(int(snapshot["fault_gpu"]), int(snapshot["fault_address"]))
    callback = None
    if snapshot["callback_tid"]:
        [since] = clock.each([int(snapshot["callback_since"])])
        callback = CallbackSnapshot(int(snapshot["callback_tid"]), since)
    return Snapshot(
        launch=launch,
        running=running,
        time=clock.each([buffers.ticks])[0],
        queues=[
            QueueSnapshot(
                queue_number(process.number, queue), reserved, submitted, consumed, *times
            )
            for (queue, reserved, submitted, consumed), *times in zip(
                indices, moved, grew, strict=True
            )
        ],
        signals=_signals(buffers.newest, clock),
        fault=fault if snapshot["faulted"] else None,
        signals_at_error=[] if buffers.at_error is None else _signals(buffers.at_error, clock),
        callback=callback,
    )


def _signals(buffer: np.void, clock: Clock) -> list[SignalSnapshot]:
    """Return each signal once, though several packets, copies and threads may name it."""
    records: NDArray[np.void] = buffer["signals"][: buffer["snapshot"]["signals"]]
    latest, on_gpu = {}, set()
    waiters: defaultdict[int, list[int]] = defaultdict(list)
    times = clock.each(records["spent"].tolist())
    behind = records[records["advanced"] != 0]
    advanced = dict(
        zip(behind["handle"].tolist(), clock.each(behind["advanced"].tolist()), strict=True)
    )
    mentions = records[["handle", "value", "spent", "waiter", "source"]].tolist()
    for (handle, value, spent, waiter, source), time in zip(mentions, times, strict=True):
        latest[handle] = None if value == layout.UNREAD_VALUE else value, time if spent else None
        if source == SignalSource.HOST:
            waiters[handle].append(waiter)
        else:
            on_gpu.add(handle)
    return [
        SignalSnapshot(
            handle, value, spent, sorted(waiters[handle]), handle in on_gpu, advanced.get(handle)
        )
        for handle, (value, spent) in sorted(latest.items())
    ]


def is_news(snapshot: Snapshot, stored: Snapshot | None) -> bool:
    """Say whether a snapshot is worth a write. An idle program costs none, unless it is a PE."""
    # Others may be waiting for an idle PE, and then its idle time is what a reader wants to know.
    # The same goes for a callback.
    if snapshot.shmem or snapshot.callback or (stored and stored.callback):
        return True
    return stored is None or snapshot.may_have_work or _gist(snapshot) != _gist(stored)


def _gist(snapshot: Snapshot) -> object:
    signals = [(one.handle, one.value, one.waiters) for one in snapshot.signals if one.on_gpu]
    return (
        snapshot.running,
        snapshot.may_have_work,
        snapshot.queues,
        signals,
        snapshot.fault,
        snapshot.signals_at_error,
    )
