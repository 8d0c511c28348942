"""Opens a trace as pandas DataFrames."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.trace import aql, changes
from rocproxy.trace.clocks import clock_offsets
from rocproxy.trace.compute import workers
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.frames import to_frame, to_sorted_frame
from rocproxy.trace.derived import Projection
from rocproxy.trace.files import parts
from rocproxy.trace.files.listing import Part, small_runs
from rocproxy.trace.shmem import ShmemMembers
from rocproxy.trace.steps.request import StepsLike
from rocproxy.trace.stored import StoredTrace, schema_of
from rocproxy.trace.tables import TABLES


class Trace(ShmemMembers, StoredTrace):
    """A recorded trace. Each table is read on first use, and then stays as it was read."""

    # Every table is an attribute: see `_add_table_attributes`. These lines only give their type.
    queues: pd.DataFrame
    kernels: pd.DataFrame
    copies: pd.DataFrame
    stacks: pd.DataFrame
    changes: pd.DataFrame
    ranges: pd.DataFrame
    calls: pd.DataFrame
    counters: pd.DataFrame
    peer_accesses: pd.DataFrame
    processes: pd.DataFrame

    def __init__(
        self,
        path: Path,
        *,
        columns: Sequence[str] | None = None,
        ranks: Iterable[int] | None = None,
        window: Sequence[float | None] | None = None,
        scheduler: str | None = None,
    ) -> None:
        super().__init__(path, ranks=ranks, window=window, scheduler=scheduler)
        self._columns = None if columns is None else Projection("packets", columns).names

    @cached_property
    def packets(self) -> pd.DataFrame:
        """One row per AQL packet: by time, with each queue in index order."""
        return self._packets(self._columns)

    @cached_property
    def gpu_packets(self) -> pd.DataFrame:
        """What the GPU got: `packets` with `changes` applied, by queue and in ring order."""
        return changes.gpu_packets(
            self.packets if self._columns is None else self._packets(None), self.changes
        )

    @cached_property
    def duration(self) -> int | None:
        """The nanoseconds from the first time in any table to the last. None if there is none."""
        offsets = clock_offsets(self.processes).to_dict()
        times = [time + offsets.get(process, 0) for process, time in extreme_times(self)]
        return max(times) - min(times) if times else None

    def packet_bytes(self) -> NDArray[np.uint8]:
        """Return the packets as the program wrote them: [n, 64], in the order of `packets`."""
        self.require_bytes()
        rebuilt = [aql.encode(part) for part in self.scan_arrow("packets", aql.ENCODED_COLUMNS)]
        raw = np.concatenate([np.empty((0, aql.PACKET_BYTES), np.uint8), *rebuilt])
        return raw if self._order is None else raw[self._order]

    def require_bytes(self) -> None:
        """Raise TraceError unless the packets' bytes can be rebuilt."""
        self.require(
            "bytes", "does not keep a packet's 64 bytes. Only `rocproxy trace` records them."
        )

    def gpu_packet_bytes(self) -> NDArray[np.uint8]:
        """Return the packets as the plugins left them: [n, 64], in the order of `gpu_packets`."""
        changed = [aql.encode(part) for part in self.scan_arrow("changes", aql.ENCODED_COLUMNS)]
        order = changes.gpu_order(
            self._packets(changes.ORDER[:2]), self.read("changes", changes.ORDER)
        )
        return np.concatenate([self.packet_bytes(), *changed])[order]

    def scan(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield a table part by part, in bounded memory. Each queue comes in index order."""
        wanted = self._requested(table, columns)
        return (wanted.of(part.frame(wanted.schema)) for part in self.parts(table))

    def scan_stored(self, table: str, columns: Sequence[str] | None) -> Iterator[pd.DataFrame]:
        """Yield stored columns part by part. An import's start stands in for an unknown `time`."""
        schema = schema_of(table, columns)
        return (part.frame(schema) for part in self.parts(table))

    def scan_joined(self, table: str, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Yield the same with small parts joined, so that a frame can have several processes."""
        schema = schema_of(table, columns)
        for run in small_runs(self.parts(table)):
            yield to_frame(pa.concat_tables(part.read(schema) for part in run), table)

    def scan_columns(self, table: str, columns: Sequence[str]) -> Iterator[Columns]:
        """Yield what `scan` does as plain arrays, which are quicker to make."""
        schema = schema_of(table, columns)
        return (part.columns(schema) for part in self.parts(table))

    def read(self, table: str, columns: Sequence[str]) -> pd.DataFrame:
        """Return some columns of a whole table, in the order of `scan`."""
        wanted = Projection(table, columns, self.lacks)
        return wanted.of(to_frame(self._read(table, wanted.schema.names), table))

    def to_dask(self, table: str = "packets", columns: Sequence[str] | None = None) -> Any:
        """Return a table as a Dask DataFrame, with a partition for each frame of `scan`."""
        dask = workers.require_dask("dask.dataframe")
        wanted, found = self._requested(table, columns), self.parts(table)
        rows = found[0].read(wanted.schema) if found else wanted.schema.empty_table()
        empty = wanted.of(to_frame(rows[:0], table))
        if not found:
            return dask.from_pandas(empty, npartitions=1)
        own = [
            name for name in empty.select_dtypes("category") if name not in TABLES[table].categories
        ]
        meta = dask.utils.clear_known_categories(empty, own, index=False)
        return dask.from_map(_partition, found, args=[wanted.names, self.lacks], meta=meta)

    @cached_property
    def _order(self) -> NDArray[np.intp] | None:
        """The stored rows' positions in `packets`, or None if they are in order already."""
        rows = to_frame(self._read("packets", ["process", "queue", "time"]), "packets")
        # Threads read the clock and reserve a slot in two steps, so times within a queue can dip.
        time = rows.groupby("queue")["time"].cummax()
        time += clock_offsets(self.processes).reindex(rows["process"], fill_value=0).to_numpy()
        return None if time.is_monotonic_increasing else np.argsort(time.to_numpy(), kind="stable")

    def _packets(self, columns: Sequence[str] | None) -> pd.DataFrame:
        wanted = Projection("packets", columns, self.lacks)
        table = self._read("packets", wanted.schema.names)
        if self._order is not None and table.num_columns:
            table = table.take(self._order)
        return wanted.of(to_frame(table, "packets"))

    def _table(self, table: str) -> pd.DataFrame:
        if table in ("queues", "processes"):  # Their rows are kept, so the frame must not own them.
            return to_frame(self._queues if table == "queues" else self._processes, table).copy()
        return Projection(table, None, self.lacks).of(to_sorted_frame(self._read(table), table))

    def _requested(self, table: str, columns: Sequence[str] | None) -> Projection:
        return Projection(
            table, self._columns if columns is None and table == "packets" else columns, self.lacks
        )


def _add_table_attributes() -> None:
    """Make each table an attribute of `Trace`, unless the class has its own way to read it."""
    for name, table in TABLES.items():
        if not hasattr(Trace, name):
            attribute = cached_property(partial(Trace._table, table=name))
            attribute.__doc__ = table.description
            attribute.__set_name__(Trace, name)
            setattr(Trace, name, attribute)


_add_table_attributes()


def load(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    ranks: Iterable[int] | None = None,
    window: Sequence[float | None] | None = None,
    range: str | None = None,
    steps: "StepsLike | None" = None,
    scheduler: str | None = None,
) -> Trace:
    """Open the trace in the folder `path`. Tables are read when used, and nothing is written.

    If `ranks`, `window` or `range` leaves anything out, the trace is not `complete`, and says so.

    Args:
        columns: The columns of `packets`, in place of all.
        ranks: Only these ranks, in every table. A program without a launcher is rank 0.
        window: Only what has `start <= time < end`, in nanoseconds. None leaves a side open.
        range: Only what any thread sends in the steps of the range with this name or path.
        steps: Only these steps of each process, from 0: "40:50", (40, 50), range(40, 50) or 7.
        scheduler: The address of a Dask cluster, which then checks and aggregates the parts.
    """
    trace = Trace(Path(path), columns=columns, ranks=ranks, window=window, scheduler=scheduler)
    return trace.select(range, steps)


def extreme_times(trace: Trace) -> Iterator[tuple[int, int]]:
    """Yield the least and the greatest value of each time column of each part, with its process."""
    for name, table in TABLES.items():
        columns = {*table.window, *(table.duration or ())}
        for part in trace.scan_columns(name, ["process", *columns]) if columns else ():
            for column in columns:
                if len(known := part.numbers(column)[part.known(column)]):
                    yield part.process, int(known.min())
                    yield part.process, int(known.max())


def read_rows(part: Path, table: str, first: int, end: int) -> pd.DataFrame:
    """Return some rows of one part of a table, with the columns that `Trace` gives it."""
    wanted = Projection(table)
    return wanted.of(to_frame(parts.read_part(part, wanted.schema, end)[first:], table))


def _partition(
    part: Part, names: Sequence[str], lacks: frozenset[str], columns: Sequence[str] | None = None
) -> Any:
    # Dask passes `columns` when a query needs only some.
    wanted = Projection(part.table, names if columns is None else columns, lacks)
    return wanted.of(part.frame(wanted.schema))
