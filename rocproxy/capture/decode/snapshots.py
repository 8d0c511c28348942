"""Reads the shim's snapshots from a spool, by the contract in spool.h."""

from collections import defaultdict
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.capture.decode.clock import Clock
from rocproxy.capture.decode.process import Process
from rocproxy.capture.spool.layout import MAX_QUEUES, ChunkKind, structure
from rocproxy.capture.spool.reader import Spool
from rocproxy.trace.files.snapshots import (
    CallbackSnapshot,
    Fault,
    QueueSnapshot,
    SignalSnapshot,
    Snapshot,
)
from rocproxy.trace.files.store import queue_number

BUFFERS = 3
MAX_SNAPSHOT_SIGNALS = 900
UNREAD_VALUE = (1 << 63) - 1
SignalSource = IntEnum("SignalSource", "HOST PACKET COPY", start=0)
SNAPSHOT = structure(
    sequence="u8",
    ticks="u8",
    queues="u4",
    signals="u4",
    faulted="u4",
    fault_gpu="i4",
    fault_address="u8",
    callback_since="u8",
    callback_tid="u4",
    unused="u4",
)
QUEUE_SNAPSHOT = structure(
    queue="u4", unused="u4", reserved="u8", submitted="u8", consumed="u8", moved="u8", grew="u8"
)
SIGNAL_SNAPSHOT = structure(
    handle="u8", value="i8", spent="u8", advanced="u8", waiter="u4", source="u4"
)
SNAPSHOTS = ChunkKind("SNAPSHOTS", 6, in_place=True)

_BUFFER = np.dtype(
    [
        ("snapshot", SNAPSHOT),
        ("queues", QUEUE_SNAPSHOT, MAX_QUEUES),
        ("signals", SIGNAL_SNAPSHOT, MAX_SNAPSHOT_SIGNALS),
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
    size = BUFFERS * _BUFFER.itemsize
    spans = spool.surviving(spool.spans_of(SNAPSHOTS, {}))
    if not spans or spans[0].size != size:
        return None
    # A read copies bytes in any order. So a buffer is whole only if its sequence was the same in a
    # read before and in a read after.
    before, buffers, after = copies = np.empty((3, BUFFERS), _BUFFER)
    for copy in copies:
        spool.read(spans[0], copy.view(np.uint8))
    sequences = np.where(before["snapshot"] == after["snapshot"], before["snapshot"]["sequence"], 0)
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
        latest[handle] = None if value == UNREAD_VALUE else value, time if spent else None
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


def with_work_of_kernels(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot, in which a queue also moves while its kernel is seen to compute."""
    worked: defaultdict[int, int] = defaultdict(int)
    for kernel in snapshot.kernels:
        worked[kernel.queue] = max(worked[kernel.queue], min(kernel.worked, snapshot.time))
    queues = [replace(one, moved=max(one.moved, worked[one.queue])) for one in snapshot.queues]
    return replace(snapshot, queues=queues) if snapshot.kernels else snapshot


def is_news(snapshot: Snapshot, stored: Snapshot | None) -> bool:
    """Say whether a snapshot is worth writing, so that an idle program costs no writes."""
    # While a callback or a call runs, a reader wants to know for how long it has.
    if any(one and (one.callback or _is_in_call(one)) for one in (snapshot, stored)):
        return True
    return (
        stored is None
        or snapshot.may_have_work
        or _without_times(snapshot) != _without_times(stored)
    )


def _is_in_call(snapshot: Snapshot) -> bool:
    return any(call.last_poll is None for call in snapshot.calls)


def _without_times(snapshot: Snapshot) -> object:
    signals = [(one.handle, one.value, one.waiters) for one in snapshot.signals if one.on_gpu]
    return (
        snapshot.running,
        snapshot.may_have_work,
        snapshot.queues,
        signals,
        snapshot.fault,
        snapshot.signals_at_error,
        snapshot.calls,
        snapshot.kernels,
    )
