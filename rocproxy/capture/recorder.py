"""Moves one process's spool into the trace.

A flush writes the parts, then the checkpoint, and only then frees chunks. A collector that resumes
undoes what was written after the last checkpoint, so no kill can lose or repeat a row.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from pathlib import Path
from time import monotonic
from typing import TypeAlias

import numpy as np

from rocproxy.capture.checkpoint import Checkpoint, SpoolProgress
from rocproxy.capture.decode import snapshots
from rocproxy.capture.decode.base import Batch, SharedState, TableDecoder
from rocproxy.capture.decode.decoders import CHUNK_KINDS, DECODERS
from rocproxy.capture.decode.process import Process, Row
from rocproxy.capture.retention import Retention
from rocproxy.capture.spool import events
from rocproxy.capture.spool.layout import CHUNK_BYTES, EVENTS
from rocproxy.capture.spool.reader import DamagedSpoolError, Span, Spool
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.files.snapshots import Snapshot, write_snapshot
from rocproxy.trace.tables import TABLES

# The shim keeps 16 MiB of chunks mapped, and pays for fresh pages beyond that. With less than this,
# the packets and calls of HIP's launches would not fill a part each, and be encoded twice.
FLUSH_BYTES = 6 << 20
# The most that one flush takes, which bounds the collector's memory.
BATCH_BYTES = 16 << 20
FLUSH_SECONDS = 1.0
# While somebody follows the trace.
LIVE_FLUSH_SECONDS = 0.05
# At a lower rate, the mapped chunks outlast the collector's long pause.
_BUSY_BYTES_A_SECOND = 16 << 20
# Under a lower limit one burst could fill the spool, so a process is busy at any rate.
_ROOMY_LIMIT = 64 << 20

# Told after each flush how far a process's packets are stored in a trace. It must return at once.
OnStored: TypeAlias = Callable[[Path, int, parts.Position], None]

_LOOKED_UP = [
    one.table.name for one in DECODERS if issubclass(one, TableDecoder) and one.is_looked_up
]


class Recorder:
    """Records one process, from the start or from where a killed collector left it."""

    def __init__(
        self,
        trace: Path,
        launch: store.Launch,
        path: Path,
        on_stored: OnStored | None,
        spool_limit: int,
    ) -> None:
        self._trace, self._launch, self._on_stored = trace, launch, on_stored
        self._spool_limit = spool_limit
        self._flushed = monotonic()
        self._spool = Spool(path, CHUNK_KINDS)
        self._checkpoint = Checkpoint(store.checkpoint_folder(trace, launch), path)
        self._progress, journal = self._checkpoint.load() or self._begin()
        self._process = Process(self._progress.process, self._spool.header()["pid"])
        for event in events.parse(journal):
            self._process.apply(event)
        shared = SharedState(
            trace, launch.features, self._process, self._progress, path, launch.computes
        )
        for kind in DECODERS:
            shared.decoders[kind] = kind(shared)
        self._decoders, self._tables = [*shared.decoders.values()], shared.appenders
        self._retention = Retention(
            trace,
            self._process.number,
            self._tables,
            launch.features.get("keep_last", sys.maxsize),
            self._progress.dropped,
        )
        self._written: dict[str, list[Row]] = {}
        self._due = monotonic() + FLUSH_SECONDS
        self._idle_stamp: bytes | None = None
        self._stored_stamp: bytes | None = None  # the spool's stamp when all of it was last stored
        self._backlog: Sequence[Span] = []  # what the last flush left of its spans
        self._snapshot: Snapshot | None = None
        self.is_quiet = False  # it has no queue, and nothing new at the last step
        self.last_busy = -math.inf  # when it last filled its spool quickly
        self.done = False

    def _begin(self) -> tuple[SpoolProgress, bytes]:
        progress = SpoolProgress(store.claim_process(self._trace), decoders={})
        self._checkpoint.save(progress, b"")
        return progress, b""

    def close(self) -> None:
        """Let go of the spool until its next use."""
        self._spool.close()

    def is_running(self) -> bool:
        """Say whether the process can still add to its spool."""
        return self._spool.has_writer()

    def step(self) -> tuple[int, bool]:
        """Flush once if it is time to. Return the bytes taken, and whether more are waiting."""
        running = self._spool.has_writer()
        due = monotonic() >= self._due
        if self._backlog and not due:
            # Listing a long backlog again for each batch would take longer than storing it.
            self.last_busy = monotonic()
            return self._flush_first(self._backlog), True
        stamp = self._spool.stamp()
        self.is_quiet = running and stamp == self._stored_stamp
        if self.is_quiet:
            return 0, False
        if running and not due:
            if not self._is_worth_flushing(stamp):
                return 0, False
            # Rather now than in a second flush of a few rows, which would encode the tails again.
            due = not self._on_stored and monotonic() >= self._due - FLUSH_SECONDS / 2
        # Before the spans: a packet that the snapshot counts must be among the records.
        buffers = snapshots.read_buffers(self._spool) if due else None
        if due:
            self._read_counters()
        spans = self._spool.spans(self._progress.taken)
        waiting = sum(span.size for span in spans)
        self._note_pace(waiting)
        if not running and (waiting <= BATCH_BYTES or self._spool.surviving(spans) != spans):
            self.drain()
            return waiting, False
        taken = self._flush_first(spans)
        if due:
            self._write_states(self._spool.queue_states(), running=True, drained=False)
            self._write_snapshot(buffers, running=True)
            self._due = monotonic() + FLUSH_SECONDS
            if taken == waiting and not self._spool.changes_in_place():
                self._stored_stamp = stamp
        return taken, taken < waiting

    def _is_worth_flushing(self, stamp: bytes) -> bool:
        """Say whether to flush before it is due. Most polls end here, without listing the spans."""
        if stamp == self._idle_stamp:
            return False
        waiting = self._spool.committed_bytes() - sum(self._progress.taken.values())
        self._note_pace(waiting)
        is_awaited = self._on_stored is not None and waiting > 0
        if waiting >= min(FLUSH_BYTES, self._spool_limit // 3) or (
            is_awaited and monotonic() >= self._flushed + LIVE_FLUSH_SECONDS
        ):
            return True
        # Until the spool changes, only a follower's timer could give another answer.
        self._idle_stamp = None if is_awaited else stamp
        return False

    def _note_pace(self, waiting: int) -> None:
        now = monotonic()
        is_fast = waiting >= _BUSY_BYTES_A_SECOND * (now - self._flushed)
        if waiting >= CHUNK_BYTES and (is_fast or self._spool_limit < _ROOMY_LIMIT):
            self.last_busy = now

    def _flush_first(self, spans: Sequence[Span]) -> int:
        """Flush one batch, keep the other spans for later steps, and return the bytes taken."""
        batch = self._flush(spans)
        # A short backlog is listed again, which adds what has come since.
        rest = spans[len(batch) :]
        self._backlog = rest if len(rest) * CHUNK_BYTES > 4 * BATCH_BYTES else []
        return sum(span.size for span in batch)

    def drain(self, on_progress: Callable[[], None] = lambda: None) -> None:
        """Store what the spool holds now and no more, since a live process may never stop."""
        running = self._spool.has_writer()
        self._backlog = []
        # Before the spans: a packet that the indices count must be among the records.
        states = self._spool.queue_states()
        buffers = snapshots.read_buffers(self._spool)
        self._read_counters()
        committed = self._spool.spans(self._progress.taken)
        spans = self._spool.surviving(committed)
        whole = spans == committed and not self._spool.lacks_tables
        while spans:
            spans = spans[len(self._flush(spans)) :]
            on_progress()
        if not running:
            for decoder in self._decoders:
                decoder.finish()
            self._commit([])
            self._retention.plan_at_end()
            self._commit([])
        self._write_states(states, running, drained=True)
        self._write_snapshot(buffers, running)
        if not whole:
            raise DamagedSpoolError("it is cut short")
        self.done = not running
        for decoder in self._decoders if self.done else ():
            decoder.discard()

    def _flush(self, spans: Sequence[Span]) -> Sequence[Span]:
        """Move the first spans, a batch at most, into the trace. Return them."""
        self._flushed = monotonic()
        ends = accumulate(span.size for span in spans)
        batch = spans[: sum(1 for _ in takewhile(lambda end: end <= BATCH_BYTES, ends))]
        for span in batch:
            if span.kind is EVENTS and span.size:
                data = np.empty(span.size, np.uint8)
                self._spool.read(span, data)
                self._process.learn(data.tobytes())
        records = Batch(self._spool, batch, is_last=len(batch) == len(spans))
        for decoder in self._decoders:
            decoder.prepare(records)
        for decoder in self._decoders:
            decoder.decode(records)
        self._retention.plan_while_running(spared=_LOOKED_UP if len(batch) < len(spans) else ())
        self._commit(batch)
        if self._on_stored:
            self._on_stored(self._trace, self._process.number, self._tables["packets"].position)
        return batch

    def _read_counters(self) -> None:
        for decoder in self._decoders:
            decoder.read_counters(self._spool)

    def _commit(self, batch: Sequence[Span]) -> None:
        progress = self._progress
        progress.taken |= {span.sequence: span.end for span in batch}
        closed = [span for span in batch if span.closed]
        tables = {name: table.position for name, table in self._tables.items()}
        # Otherwise the spool still has all that we learned, and an idle program costs no writes.
        if closed or tables != progress.tables:
            progress.tables = tables
            self._checkpoint.save(progress, bytes(self._process.unsaved))
            self._process.unsaved.clear()
        self._retention.cut()
        self._spool.free(closed)
        for span in closed:
            progress.taken.pop(span.sequence, None)

    def _write_snapshot(self, buffers: snapshots.Buffers | None, running: bool) -> None:
        process = self._process
        fields: Row = {}
        for decoder in self._decoders:
            fields |= decoder.snapshot_fields()
        ticks = buffers.ticks if buffers else process.newest_ticks
        process.extend_clock(ticks)
        if buffers:
            snapshot = snapshots.decode(buffers, process, self._launch.id, running)
        elif fields:
            snapshot = Snapshot(self._launch.id, running, process.clock.each([ticks])[0], [], [])
        else:
            return
        snapshot = snapshots.with_work_of_kernels(replace(snapshot, **fields))
        # A PE's snapshot is written even when it is idle, because others may be waiting for it.
        if snapshot.shmem or snapshots.is_news(snapshot, self._snapshot):
            write_snapshot(self._trace, self._process.number, snapshot)
            self._snapshot = snapshot

    def _write_states(self, states: Sequence[Row], running: bool, drained: bool) -> None:
        process = self._process
        for state in states:
            # Until all is drained, a queue that we do not know has its event still waiting.
            if drained or state["queue"] in process.queues:
                process.queues[state["queue"]].state = state
        row = process.row(self._spool.header(), running)
        row |= {"launch": self._launch.id, "host": self._launch.host}
        for decoder in self._decoders:
            row |= decoder.process_columns(final=drained and not running)
        for queue, count in self._progress.dropped.packets.items():
            process.queues[store.local_queue(queue)].dropped = count
        for name, rows in (("queues", process.queue_rows(drained)), ("processes", [row])):
            if rows != self._written.get(name, []):
                path = store.part_path(self._trace, name, process.number)
                parts.write_part(path, arrays.table_of_rows(TABLES[name].schema, rows))
                self._written[name] = rows
