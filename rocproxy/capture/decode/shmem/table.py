"""Writes a process's share of `shmem`, and what `processes` and its snapshot say of rocSHMEM."""

from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.process import Process, Row
from rocproxy.capture.decode.ranges import Ranges
from rocproxy.capture.decode.shmem import calls, elements
from rocproxy.capture.decode.times import LateAppender, late_keys
from rocproxy.capture.spool import layout
from rocproxy.capture.spool.layout import ChunkKind, ShmemLayout, ShmemState, ShmemStep
from rocproxy.capture.spool.reader import Spool, values
from rocproxy.errors import TraceError
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts
from rocproxy.trace.files.snapshots import ShmemSnapshot
from rocproxy.trace.tables import shmem_commands as commands
from rocproxy.trace.tables.shmem import SHMEM, SHMEM_SOURCES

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


def read_counters(spool: Spool) -> Row | None:
    """Return the tap's ShmemSnapshot, if it has one. Call this before taking the records."""
    spans = spool.surviving(spool.spans_of(ChunkKind.SHMEM_SNAPSHOT, {}))
    if not spans or spans[0].size != layout.SHMEM_SNAPSHOT.itemsize:
        return None
    # A copy goes in no fixed order, and `submitted` must be read first.
    copies = np.empty((2, 1), layout.SHMEM_SNAPSHOT)
    for copy in copies:
        spool.read(spans[0], copy.view(np.uint8))
    return values(copies[1, 0]) | {"submitted": int(copies[0, 0]["submitted"])}


class ShmemAppender(LateAppender):
    """Gathers a flush's rows from any source, and stores them at once in `write`."""

    def __init__(
        self, trace: Path, process: Process, position: parts.Position, progress: ShmemProgress
    ) -> None:
        groups = [(column,) for column in _STEP_COLUMNS.values()]
        super().__init__(trace, "shmem", process.number, position, ["index"], groups)
        self._process, self._progress = process, progress
        self._pending: list[pa.Table] = []

    def append(self, rows: pa.Table) -> None:
        """Take one or more rows of one source, in the order of their time."""
        self._count(rows.combine_chunks())
        self._pending.append(rows)

    def add_elements(self, records: NDArray[np.void], ranges: Ranges) -> None:
        """Take ShmemElementRecords. The process's clock must cover their ticks."""
        self._follow_layout()
        length, process = len(records), self._process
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
            "range": ranges.column(records["context"]),
            "element": arrays.blobs(raw, np.ones(length, np.bool_)),
        }
        columns |= elements.decode(raw, self._progress.layout)
        self.append(arrays.table_of(SHMEM, columns, length))

    def add_calls(self, records: NDArray[np.void], ranges: Ranges) -> None:
        """Take ShmemCallRecords. The process's clock must cover their ticks."""
        for rows in calls.tables(records, self._process, ranges):
            self.append(rows)

    def add_steps(self, steps: NDArray[np.void], returns: NDArray[np.void]) -> None:
        """Take a flush's ShmemStepRecords and ShmemReturnRecords, which the clock must cover."""
        keys = np.concatenate([steps["index"].astype(np.int64), calls.row_index(returns)])
        kinds = np.concatenate([steps["step"], np.full(len(returns), ShmemStep.COMPLETED.value)])
        times = self._process.clock.times(np.concatenate([steps["ticks"], returns["ticks"]]))
        for step, column in _STEP_COLUMNS.items():
            ours = kinds == step.value
            self.expect_values(late_keys(0, keys[ours]), {column: times[ours]})

    def write(self) -> None:
        """Store what was taken. Save `position` and the progress before the next call."""
        self._follow_layout()
        if self._pending:
            super().append(pa.concat_tables(self._pending).combine_chunks())
            self._pending.clear()
        self.settle()

    def process_columns(self, counters: Row | None, dropped: int, drained: bool) -> Row:
        """Return its columns of `processes`, given `read_counters`."""
        progress, known = self._progress, self._process.shmem
        row: Row = {"unrecorded_shmem": dropped, "undecoded_shmem": progress.undecoded}
        if known:
            row |= {
                "pe": self._pe(),
                "pes": known["pes"] or None,
                "shmem_state": _STATES.get(known["state"]),
                "shmem_version": known.text or None,
                "shmem_rings": known["queues"] or None,
            }
            if known["state"] == ShmemState.TAPPED:
                row["shmem_layout"] = elements.layout_name(known["layout"])
        if counters:
            lost, left_out = counters["lost_elements"], int(counters["unrecorded"].sum())
            missing = counters["picked_up"] - lost - left_out - progress.commands
            row["unrecorded_shmem"] += left_out
            row["lost_shmem"] = lost + (max(missing, 0) if drained else 0)
            row["lost_shmem_times"] = counters["lost_steps"]
        return row

    def snapshot(self, counters: Row | None) -> ShmemSnapshot | None:
        """Return where the PE stands. The process's clock must cover the heartbeat."""
        progress = self._progress
        if not counters and not progress.host_calls:
            return None
        lacks = counters and (counters["lost_elements"] or counters["unrecorded"].any())
        counters = counters or dict.fromkeys(("picked_up", "submitted", "heartbeat"), 0)
        beat = counters["heartbeat"]
        return ShmemSnapshot(
            picked_up=counters["picked_up"],
            submitted=counters["submitted"],
            host_calls=progress.host_calls,
            host_polls=progress.host_polls,
            heartbeat=self._process.clock.each([beat])[0] if beat else None,
            collectives=None if lacks or progress.undecoded else dict(progress.collectives),
            at_collective=any(progress.last_is_collective.values()),
        )

    def _pe(self) -> int | None:
        known = self._process.shmem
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
            pes = self._process.shmem["pes"] if self._process.shmem else 0
            world = _among(rows["command"], ("barrier_all", "barrier"))
            world |= _equals(rows["team"], 0) | _equals(rows["pe_size"], pes)
            series = {"world": collective & world, "team": collective & ~world}
        progress.last_is_collective[source] = bool(collective[-1])
        for name, chosen in series.items():
            if count := int(chosen.sum()):
                progress.collectives[name] = progress.collectives.get(name, 0) + count

    def _follow_layout(self) -> None:
        """Decode the stored elements again if the tap has learned better. Twice does no harm."""
        progress, known = self._progress, self._process.shmem
        if not known or known["layout"] == progress.layout:
            return
        for number in self.position.parts:
            try:
                part = self.read(number, SHMEM).combine_chunks()
            except TraceError:
                continue  # The reader reports a damaged part.
            self._revise(number, _decoded_again(part, known["layout"]))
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
