"""Opens a trace as pandas DataFrames."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.errors import TraceError
from rocproxy.trace import aql, changes
from rocproxy.trace.clocks import clock_offsets
from rocproxy.trace.compute import workers
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.frames import is_fixed, to_frame
from rocproxy.trace.files import parts
from rocproxy.trace.files.listing import Part, small_runs
from rocproxy.trace.shmem_kernels import KernelTies
from rocproxy.trace.stored import StoredTrace, schema_of
from rocproxy.trace.tables.shmem_commands import ELEMENT_BYTES


class Trace(StoredTrace):
    """A recorded trace. Each table is read on first use, and then stays as it was read."""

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
        self._columns = None if columns is None else schema_of("packets", columns).names

    @cached_property
    def packets(self) -> pd.DataFrame:
        """One row per AQL packet: by time, with each queue in index order."""
        return self._packets(self._columns)

    @cached_property
    def queues(self) -> pd.DataFrame:
        """One row per queue."""
        return to_frame(self._queues).copy()

    @cached_property
    def kernels(self) -> pd.DataFrame:
        """One row per kernel loaded on a GPU, whether or not it ran."""
        return to_frame(self._read("kernels"))

    @cached_property
    def copies(self) -> pd.DataFrame:
        """One row per asynchronous copy, by process and in the order of their submission."""
        return to_frame(self._read("copies")).sort_values(["process", "index"], ignore_index=True)

    @cached_property
    def stacks(self) -> pd.DataFrame:
        """One row per frame of each distinct call stack, innermost first. Needs `--stacks`."""
        return to_frame(self._read("stacks"))

    @cached_property
    def changes(self) -> pd.DataFrame:
        """One row per packet that a plugin replaced or injected, by queue and in ring order."""
        return to_frame(self._read("changes")).sort_values(changes.ORDER, ignore_index=True)

    @cached_property
    def gpu_packets(self) -> pd.DataFrame:
        """What the GPU got: `packets` with `changes` applied, by queue and in ring order."""
        return changes.gpu_packets(
            self.packets if self._columns is None else self._packets(None), self.changes
        )

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """One row per ROCTx range or mark, by process and start."""
        rows = to_frame(self._read("ranges"), "ranges")
        return rows.sort_values(["process", "start", "depth"], ignore_index=True)

    @cached_property
    def shmem(self) -> pd.DataFrame:
        """One row per rocSHMEM command or host call, by process and time."""
        rows = to_frame(self._read("shmem"))
        rows = rows.sort_values(["process", "time"], kind="stable", ignore_index=True)
        return rows.join(self.kernel_ties.columns(rows))

    @cached_property
    def kernel_ties(self) -> KernelTies:
        """Gives any part of `shmem` its kernels, as far as GPU times tell them."""
        wanted = self.timed and self.count("shmem")
        return KernelTies(self.parts("packets") if wanted else ())

    @cached_property
    def processes(self) -> pd.DataFrame:
        """One row per process that used the HSA runtime or ROCTx."""
        return to_frame(self._processes).copy()

    def packet_bytes(self) -> NDArray[np.uint8]:
        """Return the packets as the program wrote them: [n, 64], in the order of `packets`."""
        self.require_bytes()
        rebuilt = [aql.encode(part) for part in self.scan_arrow("packets", aql.ENCODED_COLUMNS)]
        raw = np.concatenate([np.empty((0, aql.PACKET_BYTES), np.uint8), *rebuilt])
        return raw if self._order is None else raw[self._order]

    def require_bytes(self) -> None:
        """Raise TraceError unless the packets' bytes can be rebuilt."""
        if self.imported:
            raise TraceError(
                f"{self.path} is imported from {self.imported}, which does not keep a packet's 64 "
                "bytes. Only `rocproxy trace` records them."
            )

    def gpu_packet_bytes(self) -> NDArray[np.uint8]:
        """Return the packets as the plugins left them: [n, 64], in the order of `gpu_packets`."""
        changed = [aql.encode(part) for part in self.scan_arrow("changes", aql.ENCODED_COLUMNS)]
        order = changes.gpu_order(
            self._packets(changes.ORDER[:2]), self.read("changes", changes.ORDER)
        )
        return np.concatenate([self.packet_bytes(), *changed])[order]

    def shmem_elements(self) -> NDArray[np.uint8]:
        """Return the raw queue elements: [n, 192], aligned with `shmem`. A host call has zeros."""
        table = self._read("shmem", ["process", "time", "element"])
        table = table.sort_by([("process", "ascending"), ("time", "ascending")])
        empty = bytes(ELEMENT_BYTES)
        raw = b"".join(element or empty for element in table["element"].to_pylist())
        return np.frombuffer(raw, np.uint8).reshape(-1, ELEMENT_BYTES)

    def scan(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield a table part by part, in bounded memory. Each queue comes in index order."""
        schema = self._asked(table, columns)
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
        return to_frame(self._read(table, columns), table)

    def to_dask(self, table: str = "packets", columns: Sequence[str] | None = None) -> Any:
        """Return a table as a Dask DataFrame, with a partition for each frame of `scan`."""
        dask = workers.require_dask("dask.dataframe")
        schema, found = self._asked(table, columns), self.parts(table)
        empty = to_frame((found[0].read(schema) if found else schema.empty_table())[:0], table)
        if not found:
            return dask.from_pandas(empty, npartitions=1)
        own = [name for name in empty.select_dtypes("category") if not is_fixed(table, str(name))]
        meta = dask.utils.clear_known_categories(empty, own, index=False)
        return dask.from_map(_partition, found, args=[schema.names], meta=meta)

    @cached_property
    def _order(self) -> NDArray[np.intp] | None:
        """The stored rows' positions in `packets`, or None if they are in order already."""
        rows = to_frame(self._read("packets", ["process", "queue", "time"]))
        # Threads read the clock and reserve a slot in two steps, so times within a queue can dip.
        time = rows.groupby("queue")["time"].cummax()
        time += clock_offsets(self.processes).reindex(rows["process"], fill_value=0).to_numpy()
        return None if time.is_monotonic_increasing else np.argsort(time.to_numpy(), kind="stable")

    def _packets(self, columns: Sequence[str] | None) -> pd.DataFrame:
        table = self._read("packets", columns)
        if self._order is not None and table.num_columns:
            table = table.take(self._order)
        return to_frame(table)

    def _asked(self, table: str, columns: Sequence[str] | None) -> pa.Schema:
        return schema_of(
            table, self._columns if columns is None and table == "packets" else columns
        )


def load(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    ranks: Iterable[int] | None = None,
    window: Sequence[float | None] | None = None,
    scheduler: str | None = None,
) -> Trace:
    """Open the trace in the folder `path`. Tables are read when used, and nothing is written.

    If `ranks` or `window` leaves anything out, the trace is not `complete`, and says so.

    Args:
        columns: The columns of `packets`, in place of all.
        ranks: Only these ranks, in every table. A program without a launcher is rank 0.
        window: Only what has `start <= time < end`, in nanoseconds. None leaves a side open.
        scheduler: The address of a Dask cluster, which then checks and aggregates the parts.
    """
    return Trace(Path(path), columns=columns, ranks=ranks, window=window, scheduler=scheduler)


def read_rows(part: Path, table: str, first: int, end: int) -> pd.DataFrame:
    """Return some rows of one part of a table, with the columns that `Trace` gives it."""
    return to_frame(parts.read_part(part, schema_of(table, None), end)[first:], table)


def _partition(part: Part, names: Sequence[str], columns: Sequence[str] | None = None) -> Any:
    # Dask passes `columns` when a query needs only some.
    return part.frame(schema_of(part.table, names if columns is None else columns))
