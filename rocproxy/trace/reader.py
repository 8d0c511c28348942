"""Opens a trace as pandas DataFrames."""

import os
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.errors import TraceError
from rocproxy.trace import aql, changes, parts, problems, store
from rocproxy.trace.clocks import clock_offsets
from rocproxy.trace.problems import Problem, Row
from rocproxy.trace.schema import (
    CHANGE_KINDS,
    DIRECTIONS,
    KINDS,
    ORIGINS,
    RANGE_KINDS,
    SCHEMAS,
    SCOPES,
    TRANSFERS,
)
from rocproxy.trace.shmem_commands import ELEMENT_BYTES
from rocproxy.trace.shmem_kernels import PACKET_COLUMNS, KernelTies

# The same categories in every part and trace, so that `acquire == release` and concat work.
_FIXED_CATEGORIES = {
    "kind": KINDS,
    "acquire": SCOPES,
    "release": SCOPES,
    "origin": ORIGINS,
    "transfer": TRANSFERS,
    "direction": DIRECTIONS,
    "change": CHANGE_KINDS,
}


class Trace:
    """A recorded trace. Each table is read on first use, and then stays as it was read."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.command = store.read_manifest(path).command
        self.launches = store.read_launches(path)
        self._listings: dict[str, dict[Path, int | None]] = {}

    @cached_property
    def packets(self) -> pd.DataFrame:
        """One row per AQL packet: by time, with each queue in index order."""
        table = self._read("packets")
        return _frame(table if self._order is None else table.take(self._order))

    @cached_property
    def queues(self) -> pd.DataFrame:
        """One row per queue."""
        return _frame(self._read("queues"))

    @cached_property
    def kernels(self) -> pd.DataFrame:
        """One row per kernel loaded on a GPU, whether or not it ran."""
        return _frame(self._read("kernels"))

    @cached_property
    def copies(self) -> pd.DataFrame:
        """One row per asynchronous copy, by process and in the order of their submission."""
        return _frame(self._read("copies")).sort_values(["process", "index"], ignore_index=True)

    @cached_property
    def stacks(self) -> pd.DataFrame:
        """One row per frame of each distinct call stack, innermost first. Needs `--stacks`."""
        return _frame(self._read("stacks"))

    @cached_property
    def changes(self) -> pd.DataFrame:
        """One row per packet that a plugin replaced or injected, by queue and in ring order."""
        return _frame(self._read("changes")).sort_values(changes.ORDER, ignore_index=True)

    @cached_property
    def gpu_packets(self) -> pd.DataFrame:
        """What the GPU got: `packets` with `changes` applied, by queue and in ring order."""
        return changes.gpu_packets(self.packets, self.changes)

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """One row per ROCTx range or mark, by process and start."""
        rows = _frame(self._read("ranges"), "ranges")
        return rows.sort_values(["process", "start", "depth"], ignore_index=True)

    @cached_property
    def shmem(self) -> pd.DataFrame:
        """One row per rocSHMEM command or host call, by process and time."""
        rows = _frame(self._read("shmem"))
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
        return _frame(self._read("processes"))

    def packet_bytes(self) -> NDArray[np.uint8]:
        """Return the packets as the program wrote them: [n, 64], in the order of `packets`."""
        rebuilt = [aql.encode(part) for part in self._parts("packets", aql.ENCODED_COLUMNS)]
        raw = np.concatenate([np.empty((0, aql.PACKET_BYTES), np.uint8), *rebuilt])
        return raw if self._order is None else raw[self._order]

    def gpu_packet_bytes(self) -> NDArray[np.uint8]:
        """Return the packets as the plugins left them: [n, 64], in the order of `gpu_packets`."""
        changed = [aql.encode(part) for part in self._parts("changes", aql.ENCODED_COLUMNS)]
        order = changes.gpu_order(self.packets, _frame(self._read("changes", changes.ORDER)))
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
        return (_frame(part, table) for part in self._parts(table, columns))

    def read(self, table: str, columns: Sequence[str]) -> pd.DataFrame:
        """Return some columns of a whole table, in the order of `scan`."""
        return _frame(self._read(table, columns), table)

    def count(self, table: str) -> int:
        """Return the number of rows in a table, without decoding them."""
        return sum(rows or 0 for rows in self._listing(table).values())

    @cached_property
    def problems(self) -> list[Problem]:
        """Every reason why packets that the program sent may not be in the trace."""
        processes = self._read("processes").to_pylist()
        queues = self._read("queues").to_pylist()
        damaged = [
            path
            for table in store.TABLES
            for path, rows in self._listing(table).items()
            if rows is None
        ]
        if any(launch.finished for launch in self.launches):
            damaged += [self.path / table for table in store.TABLES if not self._listing(table)]
        return [
            *problems.of_launches(self.path, self.launches),
            *problems.of_processes(self.path, processes, self.launches),
            *problems.of_queues(queues),
            *self._missing_changes(queues),
            *problems.of_selection(processes, queues),
            *problems.of_files(damaged, self._surplus_rows(processes)),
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
        causes = ", ".join(problem.cause for problem in self.problems)
        facts.append(f"incomplete ({causes})" if causes else "complete")
        return f"<Trace {str(self.path)!r} of {shlex.join(self.command)!r}: {', '.join(facts)}>"

    def _missing_changes(self, queues: Sequence[Row]) -> Iterator[Problem]:
        # While a collector runs, the counts can be ahead of the rows.
        if all(launch.finished for launch in self.launches):
            yield from changes.unaccounted(queues, self.scan("changes", changes.ORDER))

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
        return {table: self.count(table) - rows for table, rows in written.items()}

    @cached_property
    def _order(self) -> NDArray[np.intp] | None:
        """The stored rows' positions in `packets`, or None if they are in order already."""
        rows = _frame(self._read("packets", ["process", "queue", "time"]))
        # Threads read the clock and reserve a slot in two steps, so times within a queue can dip.
        time = rows.groupby("queue")["time"].cummax()
        time += clock_offsets(self.processes).reindex(rows["process"], fill_value=0).to_numpy()
        return None if time.is_monotonic_increasing else np.argsort(time.to_numpy(), kind="stable")

    def _listing(self, table: str) -> dict[Path, int | None]:
        """Each part's rows, as first seen: a live trace grows, and our views of it must agree."""
        if table not in SCHEMAS:
            raise TraceError(f"A trace has no table {table!r}. It has {', '.join(SCHEMAS)}.")
        if table not in self._listings:
            paths = sorted((self.path / table).glob("[!.]*.parquet"))
            self._listings[table] = {path: parts.count_rows(path) for path in paths}
        return self._listings[table]

    def _parts(self, table: str, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        listing = self._listing(table)
        schema = _schema(table, columns)
        return (parts.read_part(path, schema, rows) for path, rows in listing.items() if rows)

    def _read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        found = list(self._parts(table, columns))
        return pa.concat_tables(found) if found else _schema(table, columns).empty_table()


def load(path: str | os.PathLike[str]) -> Trace:
    """Open the trace in the folder `path`. Tables are read when used, and nothing is written."""
    return Trace(Path(path))


def read_rows(part: Path, table: str, first: int, end: int) -> pd.DataFrame:
    """Return some rows of one part of a table, with the columns that `Trace` gives it."""
    return _frame(parts.read_part(part, _schema(table, None), end)[first:], table)


def _schema(table: str, columns: Sequence[str] | None) -> pa.Schema:
    if columns is None:
        columns = [name for name in SCHEMAS[table].names if name not in ("rest", "element")]
    return parts.select(table, columns)


def _frame(table: pa.Table, table_name: str = "") -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    fixed = {"kind": RANGE_KINDS} if table_name == "ranges" else _FIXED_CATEGORIES
    for name, categories in fixed.items():
        if name in frame:
            frame[name] = frame[name].cat.set_categories(categories)
    return frame
