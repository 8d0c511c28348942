"""Writes a process's share of `shmem`, and what `processes` and its snapshot say of rocSHMEM."""

from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.base import Batch, SharedState, TableDecoder
from rocproxy.capture.decode.process import Row
from rocproxy.capture.decode.ranges import RangeDecoder
from rocproxy.capture.decode.shmem import calls, elements
from rocproxy.capture.decode.times import LateAppender, late_keys
from rocproxy.capture.spool.events import Event
from rocproxy.capture.spool.layout import ChunkKind, EventKind, FactKey, structure
from rocproxy.capture.spool.reader import Spool, values
from rocproxy.capture.spool.shmem import ShmemLayout, ShmemState, ShmemStep
from rocproxy.errors import TraceError
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts
from rocproxy.trace.files.snapshots import ShmemSnapshot
from rocproxy.trace.tables import shmem_commands as commands
from rocproxy.trace.tables.shmem import SHMEM, SHMEM_SOURCES, TABLE

SHMEM_ELEMENT_RECORD = structure(
    element="192u1", ticks="u8", index="u8", seq="u8", queue="u4", context="u4"
)
SHMEM_STEP_RECORD = structure(index="u8", ticks="u8", step="u4", handler="u4")
SHMEM_CALL_RECORD = structure(
    index="u8", ticks="u8", tid="u4", context="u4", function="u4", pe="i4", arguments="10u8"
)
SHMEM_RETURN_RECORD = structure(index="u8", ticks="u8")
SHMEM_SNAPSHOT = structure(
    picked_up="u8",
    lost_elements="u8",
    unrecorded="3u8",
    unused="3u8",
    submitted="u8",
    lost_steps="u8",
    heartbeat="u8",
    agreed="u8",
    disagreed="u8",
    spare="3u8",
)

ELEMENT_CHUNKS = ChunkKind("SHMEM_ELEMENTS", 7, SHMEM_ELEMENT_RECORD)
STEP_CHUNKS = ChunkKind("SHMEM_STEPS", 8, SHMEM_STEP_RECORD)
COUNTER_CHUNK = ChunkKind("SHMEM_SNAPSHOT", 9, in_place=True)
CALL_CHUNKS = ChunkKind("SHMEM_CALLS", 10, SHMEM_CALL_RECORD)
RETURN_CHUNKS = ChunkKind("SHMEM_RETURNS", 11, SHMEM_RETURN_RECORD)

_STEP_COLUMNS = {ShmemStep.SUBMITTED: "start", ShmemStep.COMPLETED: "end"}
_STATES = {state.value: state.name.lower() for state in ShmemState}


@dataclass
class ShmemProgress:
    """What a checkpoint keeps. The counts include rows that --keep-last has dropped."""

    layout: int = 0  # by which the stored elements are decoded
    commands: int = 0
    host_calls: int = 0
    host_polls: int = 0
    undecoded: int = 0
    collectives: dict[str, int] = field(default_factory=dict)  # by series
    last_is_collective: dict[str, bool] = field(default_factory=dict)  # by source


def _read_counters(spool: Spool) -> Row | None:
    """Return the tap's ShmemSnapshot, if it has one."""
    spans = spool.surviving(spool.spans_of(COUNTER_CHUNK, {}))
    if not spans or spans[0].size != SHMEM_SNAPSHOT.itemsize:
        return None
    # Twice, because a read copies bytes in any order, and `submitted` must be read first.
    copies = np.empty((2, 1), SHMEM_SNAPSHOT)
    for copy in copies:
        spool.read(spans[0], copy.view(np.uint8))
    return values(copies[1, 0]) | {"submitted": int(copies[0, 0]["submitted"])}


class ShmemDecoder(TableDecoder):
    """Decodes device commands and host calls, and the later records that give them their times."""

    table = TABLE
    chunk_kinds = (ELEMENT_CHUNKS, STEP_CHUNKS, CALL_CHUNKS, RETURN_CHUNKS, COUNTER_CHUNK)
    appender: LateAppender

    def __init__(self, shared: SharedState) -> None:
        super().__init__(shared)
        self._progress = self.saved_state(ShmemProgress)
        self._ranges = shared.decoder(RangeDecoder)
        self._counters: Row | None = None

    def open_appender(self, position: parts.Position) -> LateAppender:
        """Return an appender that can add `start` and `end` to rows that are stored already."""
        groups = [(column,) for column in _STEP_COLUMNS.values()]
        trace, process = self.shared.trace, self.process.number
        return LateAppender(trace, self.table.name, process, position, ["index"], groups)

    def read_counters(self, spool: Spool) -> None:
        """Read how far rocSHMEM's threads have got."""
        self._counters = _read_counters(spool)

    def decode(self, batch: Batch) -> None:
        """Store the rows of all sources with one append, and then the times of earlier rows."""
        self._follow_layout()
        tables: list[pa.Table] = []
        if len(records := self._records(batch, ELEMENT_CHUNKS)):
            tables.append(self._commands(records))
        if len(records := self._records(batch, CALL_CHUNKS)):
            tables += calls.tables(records, self.process, self._ranges)
        for rows in tables:
            self._count(rows.combine_chunks())
        steps, returns = self._records(batch, STEP_CHUNKS), self._records(batch, RETURN_CHUNKS)
        if len(steps) or len(returns):
            self._expect_times(steps, returns)
        if tables:
            self.appender.append(pa.concat_tables(tables).combine_chunks())
        self.appender.settle()

    @property
    def _library(self) -> Event | None:
        """The latest event that describes the process's rocSHMEM."""
        return self.process.latest.get(EventKind.SHMEM)

    def _records(self, batch: Batch, kind: ChunkKind) -> NDArray[np.void]:
        """Return the records of one kind, with the clock extended over them."""
        records = batch.records(kind)
        if len(records):
            self.process.extend_clock(int(records["ticks"].max()))
        return records

    def _commands(self, records: NDArray[np.void]) -> pa.Table:
        length, process = len(records), self.process
        raw = np.ascontiguousarray(records["element"])
        columns = process.identity_columns(length) | {
            "source": arrays.categories(np.zeros(length, np.int32), SHMEM_SOURCES),
            **{
                name: arrays.numbers(records[name], pa.int64())
                for name in ("index", "queue", "seq")
            },
            "slot": arrays.numbers(records["seq"] % commands.RING_SLOTS, pa.int32()),
            "pe": arrays.constant(self._pe(), pa.int32(), length),
            "time": arrays.numbers(process.clock.times(records["ticks"]), pa.int64()),
            "range": self._ranges.column(records["context"]),
            "element": arrays.blobs(raw, np.ones(length, np.bool_)),
        }
        columns |= elements.decode(raw, self._progress.layout)
        return arrays.table_of(SHMEM, columns, length)

    def _expect_times(self, steps: NDArray[np.void], returns: NDArray[np.void]) -> None:
        keys = np.concatenate([steps["index"].astype(np.int64), calls.row_index(returns)])
        kinds = np.concatenate([steps["step"], np.full(len(returns), ShmemStep.COMPLETED.value)])
        times = self.process.clock.times(np.concatenate([steps["ticks"], returns["ticks"]]))
        for step, column in _STEP_COLUMNS.items():
            ours = kinds == step.value
            self.appender.expect_values(late_keys(0, keys[ours]), {column: times[ours]})

    def process_columns(self, final: bool) -> Row:
        """Return the counts of its rows and losses, and what is known of the library."""
        progress, known, counters = self._progress, self._library, self._counters
        row: Row = super().process_columns(final) | {
            "undecoded_shmem": progress.undecoded,
            "shmem_notes": self.process.facts(FactKey.SHMEM_NOTE),
        }
        if backends := self.process.facts(FactKey.SHMEM_BACKEND):
            row["shmem_backend"] = backends[-1].lower()
        if heaps := self.process.facts(FactKey.SHMEM_HEAP):
            row["shmem_heap"], row["shmem_heap_bytes"] = map(int, heaps[-1].split(" "))
        if known:
            row |= {
                "pe": self._pe(),
                "pes": known["pes"] or None,
                "shmem_state": _STATES.get(known["state"]),
                "shmem_version": known.text or None,
                "shmem_rings": known["queues"] or None,
            }
            if known["state"] == ShmemState.TAPPED:
                row["shmem_backend"] = "ro"
                row["shmem_layout"] = elements.layout_name(known["layout"])
        if counters:
            lost, left_out = counters["lost_elements"], int(counters["unrecorded"].sum())
            missing = counters["picked_up"] - lost - left_out - progress.commands
            row["unrecorded_shmem"] += left_out
            row["lost_shmem"] = lost + (max(missing, 0) if final else 0)
            row["lost_shmem_times"] = counters["lost_steps"]
        return row

    def snapshot_fields(self) -> Row:
        """Return where the PE stands, if the process is one."""
        progress, counters = self._progress, self._counters
        if not (counters or progress.host_calls or self.process.facts(FactKey.SHMEM_HEAP)):
            return {}
        lacks = counters and (counters["lost_elements"] or counters["unrecorded"].any())
        counters = counters or dict.fromkeys(("picked_up", "submitted", "heartbeat"), 0)
        beat = counters["heartbeat"]
        self.process.extend_clock(beat)
        snapshot = ShmemSnapshot(
            picked_up=counters["picked_up"],
            submitted=counters["submitted"],
            host_calls=progress.host_calls,
            host_polls=progress.host_polls,
            heartbeat=self.process.clock.each([beat])[0] if beat else None,
            collectives=None if lacks or progress.undecoded else dict(progress.collectives),
            at_collective=any(progress.last_is_collective.values()),
        )
        return {"shmem": snapshot}

    def _pe(self) -> int | None:
        known = self._library
        return known["pe"] if known and known["pe"] >= 0 else None

    def _count(self, rows: pa.Table) -> None:
        progress, source = self._progress, rows["source"][0].as_py()
        collective = _among(rows["command"], commands.COLLECTIVES)
        if source == "host":
            progress.host_calls += len(rows)
            progress.host_polls += int(_among(rows["command"], commands.WAITS).sum())
            series = {"host": _among(rows["command"], commands.SYNCHRONIZING)}
        else:
            progress.commands += len(rows)
            progress.undecoded += int(_among(rows["command"], [commands.UNKNOWN]).sum())
            pes = self._library["pes"] if self._library else 0
            world = _among(rows["command"], ("barrier_all", "barrier"))
            world |= _equals(rows["team"], 0) | _equals(rows["pe_size"], pes)
            series = {"world": collective & world, "team": collective & ~world}
        progress.last_is_collective[source] = bool(collective[-1])
        for name, chosen in series.items():
            if count := int(chosen.sum()):
                progress.collectives[name] = progress.collectives.get(name, 0) + count

    def _follow_layout(self) -> None:
        """Decode the stored elements again if the tap names a new layout. This can be repeated."""
        progress, known = self._progress, self._library
        if not known or known["layout"] == progress.layout:
            return
        for number in self.appender.position.parts:
            try:
                part = self.appender.read(number, SHMEM).combine_chunks()
            except TraceError:
                continue  # The reader reports a damaged part.
            self.appender.revise(number, _decoded_again(part, known["layout"]))
        progress.layout = known["layout"]
        if progress.layout == ShmemLayout.UNKNOWN:
            progress.undecoded = progress.commands


def _decoded_again(part: pa.Table, layout_id: int) -> pa.Table:
    """Return a part's decoded columns by another layout. Host calls stay as they are."""
    stored = part["element"].chunk(0)
    has_element = arrays.valid_of(stored)
    count = int(has_element.sum())
    raw = np.frombuffer(stored.buffers()[2] or b"", np.uint8, count * commands.ELEMENT_BYTES)
    columns = elements.decode(raw.reshape(count, commands.ELEMENT_BYTES), layout_id)
    fresh = pa.Table.from_arrays([*columns.values()], [*columns])
    both = pa.concat_tables([fresh, part.select([*columns]).cast(fresh.schema)])
    picks = np.where(has_element, np.cumsum(has_element) - 1, count + np.arange(len(part)))
    return both.combine_chunks().take(arrays.numbers(picks, pa.int64()))


def _among(column: pa.ChunkedArray, names: Container[str]) -> arrays.Mask:
    texts = column.chunk(0)
    chosen = np.array([name in names for name in texts.dictionary.to_pylist()])
    found: arrays.Mask = chosen[arrays.values_of(texts.indices, np.int32)]
    return found


def _equals(column: pa.ChunkedArray, value: int) -> arrays.Mask:
    numbers = column.chunk(0)
    valid = arrays.valid_of(numbers)
    if valid.any():
        valid &= arrays.values_of(numbers, arrays.dtype_of(numbers.type)) == value
    return valid
