"""Reads the shim's looks from a spool, by the contract in spool.h."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.capture import layout
from rocproxy.capture.clock import Clock
from rocproxy.capture.layout import ChunkKind, SignalSource
from rocproxy.capture.process import Process
from rocproxy.capture.spool import Spool
from rocproxy.trace.looks import CallbackLook, Fault, Look, QueueLook, SignalLook
from rocproxy.trace.store import queue_number

_BOARD = np.dtype(
    [
        ("look", layout.LOOK),
        ("queues", layout.QUEUE_LOOK, layout.MAX_QUEUES),
        ("signals", layout.SIGNAL_LOOK, layout.MAX_LOOK_SIGNALS),
    ]
)


class Boards(NamedTuple):
    """The newest whole board, and the one from the last error."""

    newest: np.void
    at_error: np.void | None

    @property
    def ticks(self) -> int:
        """When the newest was filled."""
        return int(self.newest["look"]["ticks"])


def read_boards(spool: Spool) -> Boards | None:
    """Return the spool's boards, or None if none is whole."""
    size = layout.BOARDS * _BOARD.itemsize
    spans = spool.surviving(spool.spans_of(ChunkKind.LOOKS, {}))
    if not spans or spans[0].size != size:
        return None
    # A copy goes in no fixed order. So the sequences come from one before it and one after it.
    before, boards, after = copies = np.empty((3, layout.BOARDS), _BOARD)
    for copy in copies:
        spool.read(spans[0], copy.view(np.uint8))
    sequences = before["look"]["sequence"] * (before["look"] == after["look"])
    if not sequences.any():
        return None
    return Boards(boards[sequences.argmax()], boards[-1] if sequences[-1] else None)


def decode(boards: Boards, process: Process, launch: str, running: bool) -> Look:
    """Return the look. The process's clock must cover the boards' ticks."""
    look, clock = boards.newest["look"], process.clock
    queues = boards.newest["queues"][: look["queues"]]
    indices = queues[["queue", "reserved", "submitted", "consumed"]].tolist()
    moved, grew = (clock.each(queues[name].tolist()) for name in ("moved", "grew"))
    fault = Fault(int(look["fault_gpu"]), int(look["fault_address"]))
    callback = None
    if look["callback_tid"]:
        [since] = clock.each([int(look["callback_since"])])
        callback = CallbackLook(int(look["callback_tid"]), since)
    return Look(
        launch=launch,
        running=running,
        time=clock.each([boards.ticks])[0],
        queues=[
            QueueLook(queue_number(process.number, queue), reserved, submitted, consumed, *times)
            for (queue, reserved, submitted, consumed), *times in zip(
                indices, moved, grew, strict=True
            )
        ],
        signals=_signals(boards.newest, clock),
        fault=fault if look["faulted"] else None,
        signals_at_error=[] if boards.at_error is None else _signals(boards.at_error, clock),
        callback=callback,
    )


def _signals(board: np.void, clock: Clock) -> list[SignalLook]:
    """Return each signal once, though several packets, copies and threads may name it."""
    records: NDArray[np.void] = board["signals"][: board["look"]["signals"]]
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
        SignalLook(
            handle, value, spent, sorted(waiters[handle]), handle in on_gpu, advanced.get(handle)
        )
        for handle, (value, spent) in sorted(latest.items())
    ]


def is_news(look: Look, stored: Look | None) -> bool:
    """Say whether a look is worth a write. An idle program costs none, unless it is a PE."""
    # Others may be waiting for an idle PE, and then its idle time is what a reader wants to know.
    # The same goes for a callback.
    if look.shmem or look.callback or (stored and stored.callback):
        return True
    return stored is None or look.may_have_work or _gist(look) != _gist(stored)


def _gist(look: Look) -> object:
    signals = [(one.handle, one.value, one.waiters) for one in look.signals if one.on_gpu]
    return look.running, look.may_have_work, look.queues, signals, look.fault, look.signals_at_error
