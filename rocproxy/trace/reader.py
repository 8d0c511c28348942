"""Opens a trace as pandas DataFrames."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.errors import TraceError
from rocproxy.trace import aql, changes, parts, problems, store, workers
from rocproxy.trace.clocks import clock_offsets
from rocproxy.trace.frames import is_fixed, to_frame
from rocproxy.trace.listing import Part, is_of, list_parts, read_small_parts
from rocproxy.trace.problems import Problem, Row
from rocproxy.trace.schema import SCHEMAS
from rocproxy.trace.shmem_commands import ELEMENT_BYTES
from rocproxy.trace.shmem_kernels import PACKET_COLUMNS, KernelTies
from rocproxy.trace.subset import Window, left_out


class Trace:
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
        self.path = path.absolute()
        self.command = store.read_manifest(path).command
        self.launches = store.read_launches(path)
        self.scheduler = scheduler
        self._columns = None if columns is None else _schema("packets", columns).names
        self._window = None if window is None else Window.of(window)
        self._listings: dict[str, list[Part]] = {}
        self._chosen = None if ranks is None else self._processes_of(set(ranks))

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
        return KernelTies(self.scan("packets", PACKET_COLUMNS) if wanted else ())

    @cached_property
    def processes(self) -> pd.DataFrame:
        """One row per process that used the HSA runtime or ROCTx."""
        if self._chosen is None:
            return to_frame(self._every_process).copy()
        return to_frame(self._read("processes"))

    def packet_bytes(self) -> NDArray[np.uint8]:
        """Return the packets as the program wrote them: [n, 64], in the order of `packets`."""
        self.require_bytes()
        rebuilt = [aql.encode(part) for part in self._parts("packets", aql.ENCODED_COLUMNS)]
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
        changed = [aql.encode(part) for part in self._parts("changes", aql.ENCODED_COLUMNS)]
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

    def read(self, table: str, columns: Sequence[str]) -> pd.DataFrame:
        """Return some columns of a whole table, in the order of `scan`."""
        return to_frame(self._read(table, columns), table)

    def parts(self, table: str) -> list[Part]:
        """Return the parts that `scan` reads: those that are intact and have rows to give."""
        found = [part for part in self._listing(table) if part.rows]
        if table == "processes" and self._chosen is not None:
            return [part for part in found if is_of(part.path, self._chosen)]
        return found

    def count(self, table: str) -> int:
        """Return the number of rows in a table, without keeping them."""
        return sum(part.rows for part in self.parts(table))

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
    def problems(self) -> list[Problem]:
        """Every reason why packets that the program sent may not be in the trace."""
        processes, queues = self._every_process.to_pylist(), self._queues.to_pylist()
        chosen = [
            row for row in processes if self._chosen is None or row["process"] in self._chosen
        ]
        listed = [part for table in store.TABLES for part in self._listing(table)]
        damaged = [part.path for part in listed if part.stored is None]
        outside = {table: self._stored(table) - self.count(table) for table in store.TABLES}
        if any(launch.finished for launch in self.launches):
            damaged += [self.path / table for table in store.TABLES if not self._listing(table)]
        return [
            *problems.of_launches(self.path, self.launches),
            *problems.of_processes(self.path, processes, self.launches),
            *problems.of_queues(queues),
            *self._missing_changes(queues),
            *problems.of_selection(processes, queues),
            *problems.of_files(damaged, self._surplus_rows(chosen)),
            *left_out(len(processes) - len(chosen), outside),
        ]

    @property
    def complete(self) -> bool:
        """Whether the trace proves that it holds every packet. If not, see `problems`."""
        return not self.problems

    @property
    def simulated(self) -> bool:
        """Whether the GPU was simulated: then no kernel computed anything and no time counts."""
        return any(launch.simulator is not None for launch in self.launches)

    @property
    def imported(self) -> str | None:
        """The tool whose output this was made from, or None if rocproxy recorded it."""
        return next((launch.imported.source for launch in self.launches if launch.imported), None)

    @property
    def lacks(self) -> frozenset[str]:
        """What an imported trace's source cannot tell: names from `imported.LACKS`."""
        origins = [launch.imported for launch in self.launches if launch.imported]
        return frozenset(name for origin in origins for name in origin.lacks)

    @property
    def timed(self) -> bool:
        """Whether GPU times were taken. Even then `start` and `end` are null where unknown."""
        return any(launch.features.get("timing") for launch in self.launches)

    @property
    def returncode(self) -> int | None:
        """The exit status, -N for signal N, or None if unknown. Of many, the first failure."""
        codes = [launch.returncode for launch in self.launches]
        return next((code for code in codes if code), 0 if set(codes) == {0} else None)

    def __repr__(self) -> str:
        facts = [f"{table}={self.count(table):,}" for table in ("packets", "queues", "processes")]
        facts.append(f"returncode={self.returncode}")
        if self.simulated:
            facts.append("simulated")
        if self.imported:
            facts.append(f"imported from {self.imported}")
        causes = ", ".join(problem.cause for problem in self.problems)
        facts.append(f"incomplete ({causes})" if causes else "complete")
        return f"<Trace {str(self.path)!r} of {shlex.join(self.command)!r}: {', '.join(facts)}>"

    def _missing_changes(self, queues: Sequence[Row]) -> Iterator[Problem]:
        # While a collector runs, the counts can be ahead of the rows.
        if all(launch.finished for launch in self.launches):
            schema = _schema("changes", changes.ORDER)
            whole = [replace(part, window=None) for part in self._listing("changes") if part.stored]
            yield from changes.unaccounted(queues, (part.frame(schema) for part in whole))

    def _surplus_rows(self, processes: Sequence[Row]) -> dict[str, int]:
        # While a collector runs, the tables are written at different moments.
        if not all(launch.finished for launch in self.launches):
            return {}
        written = {
            table: sum(process[table] for process in processes)
            for table in store.TABLES
            if table != "processes"
        }
        written["processes"] = sum(launch.processes for launch in self.launches)
        return {table: self._stored(table) - rows for table, rows in written.items()}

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

    @cached_property
    def _queues(self) -> pa.Table:
        return self._read("queues")

    @cached_property
    def _every_process(self) -> pa.Table:
        """Those of all ranks: this table says whose the other parts are."""
        found = [part for part in self._listing("processes") if part.rows]
        return read_small_parts(found, _schema("processes", None), self.scheduler)

    def _processes_of(self, ranks: set[int]) -> set[int]:
        rows = self._every_process.select(["process", "rank"]).to_pylist()
        rank_of = {row["process"]: row["rank"] or 0 for row in rows}
        known = {*rank_of.values(), *(launch.rank or 0 for launch in self.launches)}
        if unknown := sorted(ranks - known, key=str):
            span = f"{min(known, default=0)} to {max(known, default=0)}"
            raise TraceError(f"{self.path} has no rank {unknown[0]!r}. Its ranks run from {span}.")
        return {process for process, rank in rank_of.items() if rank in ranks}

    def _listing(self, table: str) -> list[Part]:
        if table not in self._listings:
            _schema(table, [])
            chosen = None if table == "processes" else self._chosen
            self._listings[table] = list_parts(
                self.path, table, chosen, self._window, self.scheduler
            )
        return self._listings[table]

    def _stored(self, table: str) -> int:
        return sum(part.stored or 0 for part in self._listing(table))

    def _parts(self, table: str, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        schema = _schema(table, columns)
        return (part.read(schema) for part in self.parts(table))

    def _read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        schema, found = _schema(table, columns), self.parts(table)
        if table in ("queues", "processes"):
            return read_small_parts(found, schema, self.scheduler)
        tables = [part.read(schema) for part in found]
        return pa.concat_tables(tables) if tables else schema.empty_table()

    def _asked(self, table: str, columns: Sequence[str] | None) -> pa.Schema:
        return _schema(table, self._columns if columns is None and table == "packets" else columns)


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
    return to_frame(parts.read_part(part, _schema(table, None), end)[first:], table)


def _partition(part: Part, names: Sequence[str], columns: Sequence[str] | None = None) -> Any:
    # Dask passes `columns` when a query needs only some.
    return part.frame(_schema(part.table, names if columns is None else columns))


def _schema(table: str, columns: Sequence[str] | None) -> pa.Schema:
    if table not in SCHEMAS:
        raise TraceError(f"A trace has no table {table!r}. It has {', '.join(SCHEMAS)}.")
    if columns is None:
        columns = [name for name in SCHEMAS[table].names if name not in ("rest", "element")]
    return parts.select(table, [columns] if isinstance(columns, str) else columns)
