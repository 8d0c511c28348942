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
from numpy.typing import NDArray

from rocproxy.capture.checkpoint import Checkpoint, Progress
from rocproxy.capture.decode import changes, copies, snapshots
from rocproxy.capture.decode.packets import Batch
from rocproxy.capture.decode.process import Process, Row
from rocproxy.capture.decode.ranges import Ranges, newest_ticks
from rocproxy.capture.decode.shmem.table import ShmemAppender, read_counters
from rocproxy.capture.decode.times import TimedAppender
from rocproxy.capture.retention import Retention
from rocproxy.capture.spool import events
from rocproxy.capture.spool.events import NoteKind
from rocproxy.capture.spool.layout import CHUNK_BYTES, ChunkKind, Unrecorded
from rocproxy.capture.spool.reader import DamagedSpoolError, Span, Spool
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.files.snapshots import Snapshot, write_snapshot
from rocproxy.trace.tables import TABLES

# The shim keeps 16 MiB of chunks mapped, and pays for fresh pages beyond that.
FLUSH_BYTES = 4 << 20
# The most that one flush takes, which bounds the collector's memory.
BATCH_BYTES = 16 << 20
FLUSH_SECONDS = 1.0
# While somebody follows the trace.
LIVE_FLUSH_SECONDS = 0.05

# Told after each flush how far a process's packets are stored in a trace. It must return at once.
OnStored: TypeAlias = Callable[[Path, int, parts.Position], None]

# Tables that only grow, as does `shmem`. The others hold the present state, and are replaced whole.
_APPENDED = ("packets", "kernels", "copies", "changes", "ranges", "stacks")


class Recorder:
    """Records one process, from the start or from where a killed collector left it."""

    def __init__(
        self, trace: Path, launch: store.Launch, path: Path, on_stored: OnStored | None = None
    ) -> None:
        self._trace, self._launch, self._on_stored = trace, launch, on_stored
        self._flushed = 0.0
        self._spool = Spool(path)
        self._checkpoint = Checkpoint(store.checkpoint_folder(trace, launch), path)
        self._progress, journal = self._checkpoint.load() or self._begin()
        self._process = Process(self._progress.process, self._spool.header()["pid"])
        for event in events.parse(journal):
            self._process.apply(event)
        self._process.take_kernel_rows()  # the trace has them already
        self._process.stacks.mark_stored()
        self._tables = {name: self._appender(name) for name in _APPENDED}
        position = self._progress.tables.get("shmem", parts.Position())
        self._shmem = ShmemAppender(trace, self._process, position, self._progress.shmem)
        self._tables["shmem"] = self._shmem
        self._shmem_counters: Row | None = None
        self._timed = [one for one in self._tables.values() if isinstance(one, TimedAppender)]
        self._retention = Retention(
            trace,
            self._process.number,
            self._tables,
            launch.features.get("keep_last", sys.maxsize),
            self._progress.dropped,
        )
        self._ranges = Ranges(self._process, self._tables["ranges"], self._progress.ranges)
        self._unsaved = bytearray()
        self._written: dict[str, list[Row]] = {}
        self._due = monotonic() + FLUSH_SECONDS
        self._idle_stamp: bytes | None = None
        self._stored_stamp: bytes | None = None  # at which the trace had all that the spool said
        self._backlog: Sequence[Span] = []  # what the last flush left of its spans
        self._snapshot: Snapshot | None = None
        self.is_quiet = False  # it has no queue, and nothing new at the last step
        self.last_busy = -math.inf  # when a chunk's worth was last seen waiting
        self.done = False

    def _begin(self) -> tuple[Progress, bytes]:
        progress = Progress(store.claim_process(self._trace))
        self._checkpoint.save(progress, b"")
        return progress, b""

    def _appender(self, name: str) -> parts.Appender:
        timed = name in ("packets", "copies") and self._launch.features.get("timing")
        position = self._progress.tables.get(name, parts.Position())
        kind = TimedAppender if timed else parts.Appender
        return kind(self._trace, name, self._process.number, position)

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
        if running and not due and stamp == self._idle_stamp:
            return 0, False
        # Before the spans: a packet that the snapshot counts must be among the records.
        buffers = snapshots.read_buffers(self._spool) if due else None
        if due:
            self._shmem_counters = read_counters(self._spool)
        spans = self._spool.spans(self._progress.taken)
        waiting = sum(span.size for span in spans)
        if waiting >= CHUNK_BYTES:
            self.last_busy = monotonic()
        if not running and (waiting <= BATCH_BYTES or self._spool.surviving(spans) != spans):
            self.drain()
            return waiting, False
        awaited = self._on_stored and waiting and monotonic() >= self._flushed + LIVE_FLUSH_SECONDS
        if waiting < FLUSH_BYTES and not due and not awaited:
            # Until the spool changes, only a follower's timer could give another answer.
            self._idle_stamp = None if self._on_stored and waiting else stamp
            return 0, False
        taken = self._flush_first(spans)
        if due:
            self._write_states(self._spool.queue_states(), running=True, drained=False)
            self._write_snapshot(buffers, running=True)
            self._due = monotonic() + FLUSH_SECONDS
            if taken == waiting and not self._spool.changes_in_place():
                self._stored_stamp = stamp
        return taken, taken < waiting

    def _flush_first(self, spans: Sequence[Span]) -> int:
        """Flush one batch, keep the other spans for later steps, and return the bytes taken."""
        batch = self._flush(spans)
        # A short backlog is listed again, which adds what has come since.
        rest = spans[len(batch) :]
        self._backlog = rest if len(rest) * CHUNK_BYTES > 4 * BATCH_BYTES else []
        return sum(span.size for span in batch)

    def drain(self, on_progress: Callable[[], None] = lambda: None) -> None:
        """Take all that is there now and no more, since a live process could outrun us for ever."""
        running = self._spool.has_writer()
        self._backlog = []
        # Before the spans: a packet that the indices count must be among the records.
        states = self._spool.queue_states()
        buffers = snapshots.read_buffers(self._spool)
        self._shmem_counters = read_counters(self._spool)
        committed = self._spool.spans(self._progress.taken)
        spans = self._spool.surviving(committed)
        whole = spans == committed and not self._spool.lacks_tables
        while spans:
            spans = spans[len(self._flush(spans)) :]
            on_progress()
        if not running:
            self._ranges.close()
            self._commit([])
            self._retention.plan_at_end()
            self._commit([])
        self._write_states(states, running, drained=True)
        self._write_snapshot(buffers, running)
        if not whole:
            raise DamagedSpoolError("it is cut short")
        self.done = not running

    def _flush(self, spans: Sequence[Span]) -> Sequence[Span]:
        """Move the first spans, a batch at most, into the trace. Return them."""
        self._flushed = monotonic()
        ends = accumulate(span.size for span in spans)
        batch = spans[: sum(1 for _ in takewhile(lambda end: end <= BATCH_BYTES, ends))]
        for span in batch:
            if span.kind == ChunkKind.EVENTS and span.size:
                data = np.empty(span.size, np.uint8)
                self._spool.read(span, data)
                self._learn(data.tobytes())
        if len(found := self._spool.records(ChunkKind.RANGES, batch)):
            self._cover(newest_ticks(found))
            self._ranges.add(found)
        times = self._spool.records(ChunkKind.TIMES, batch)
        for table in self._timed:
            table.expect(times)
        records = [span for span in batch if span.kind == ChunkKind.PACKETS and span.size]
        if records:
            self._append_packets(Batch(self._spool, records))
        self._append_copies(self._spool.records(ChunkKind.COPIES, batch))
        if len(found := self._spool.records(ChunkKind.CHANGES, batch)):
            self._cover(int(found["ticks"].max()))
            self._tables["changes"].append(changes.table(found, self._process))
        for table in self._timed:
            table.settle()
        self._append_shmem(batch)
        self._cover(self._process.newest_ticks)
        if kernels := self._process.take_kernel_rows():
            self._tables["kernels"].append(arrays.table_of_rows(TABLES["kernels"].schema, kernels))
        if frames := self._process.stacks.take_rows(self._process.identity()):
            self._tables["stacks"].append(arrays.table_of_rows(TABLES["stacks"].schema, frames))
        self._shmem.write()
        self._retention.plan_while_running(packets_wait=len(batch) < len(spans))
        self._commit(batch)
        if self._on_stored:
            self._on_stored(self._trace, self._process.number, self._tables["packets"].position)
        return batch

    def _append_packets(self, batch: Batch) -> None:
        self._cover(int(batch.ticks.max()))
        self._tables["packets"].append(batch.table(self._process, self._ranges))
        for queue, indices in batch.indices_by_queue():
            progress = self._process.queues[queue].progress(indices)
            self._learn(events.note(NoteKind.PROGRESS, 0, queue, *progress))

    def _append_copies(self, records: NDArray[np.void]) -> None:
        wanted = records[records["context"] < min(Unrecorded).value]
        self._progress.unrecorded_copies += len(records) - len(wanted)
        if len(wanted):
            self._cover(int(wanted["ticks"].max()))
            self._tables["copies"].append(copies.table(wanted, self._process, self._ranges))

    def _append_shmem(self, batch: Sequence[Span]) -> None:
        if len(found := self._spool.records(ChunkKind.SHMEM_ELEMENTS, batch)):
            self._cover(int(found["ticks"].max()))
            self._shmem.add_elements(found, self._ranges)
        if len(found := self._spool.records(ChunkKind.SHMEM_CALLS, batch)):
            self._cover(int(found["ticks"].max()))
            self._shmem.add_calls(found, self._ranges)
        steps = self._spool.records(ChunkKind.SHMEM_STEPS, batch)
        returns = self._spool.records(ChunkKind.SHMEM_RETURNS, batch)
        if len(steps) or len(returns):
            self._cover(max(int(one["ticks"].max(initial=0)) for one in (steps, returns)))
            self._shmem.add_steps(steps, returns)

    def _cover(self, ticks: int) -> None:
        if (time := self._process.clock.extrapolate(ticks)) is not None:
            self._learn(events.note(NoteKind.KNOT, ticks, time))

    def _learn(self, data: bytes) -> None:
        for event in events.parse(data):
            self._process.apply(event)
            self._unsaved += event.data

    def _commit(self, batch: Sequence[Span]) -> None:
        progress = self._progress
        progress.taken |= {span.sequence: span.end for span in batch}
        closed = [span for span in batch if span.closed]
        tables = {name: table.position for name, table in self._tables.items()}
        # Otherwise the spool still has all that we learned, and an idle program costs no writes.
        if closed or tables != progress.tables:
            progress.tables = tables
            self._checkpoint.save(progress, bytes(self._unsaved))
            self._unsaved.clear()
        self._retention.cut()
        self._spool.free(closed)
        for span in closed:
            progress.taken.pop(span.sequence, None)

    def _write_snapshot(self, buffers: snapshots.Buffers | None, running: bool) -> None:
        beat = self._shmem_counters["heartbeat"] if self._shmem_counters else 0
        ticks = buffers.ticks if buffers else max(beat, self._process.newest_ticks)
        self._cover(max(ticks, beat))
        pe = self._shmem.snapshot(self._shmem_counters)
        if buffers:
            snapshot = snapshots.decode(buffers, self._process, self._launch.id, running)
        elif pe:
            snapshot = Snapshot(
                self._launch.id, running, self._process.clock.each([ticks])[0], [], []
            )
        else:
            return
        snapshot = replace(snapshot, shmem=pe)
        if snapshots.is_news(snapshot, self._snapshot):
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
        row |= {name: table.position.rows for name, table in self._tables.items()}
        dropped = self._progress.dropped
        row["unrecorded_copies"] = self._progress.unrecorded_copies + dropped.rows.get("copies", 0)
        row["unrecorded_ranges"] = self._progress.ranges.unrecorded + dropped.rows.get("ranges", 0)
        left_out = dropped.rows.get("shmem", 0)
        row |= self._shmem.process_columns(self._shmem_counters, left_out, drained and not running)
        for queue, count in dropped.packets.items():
            process.queues[store.local_queue(queue)].dropped = count
        for name, rows in (("queues", process.queue_rows(drained)), ("processes", [row])):
            if rows != self._written.get(name, []):
                path = store.part_path(self._trace, name, process.number)
                parts.write_part(path, arrays.table_of_rows(TABLES[name].schema, rows))
                self._written[name] = rows
