"""What a trace's files say about it, and whether they are whole.

Nothing here imports pandas, which would delay the summary at the end of a short run.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import pyarrow as pa

from rocproxy.errors import TraceError
from rocproxy.trace import problems
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.files.listing import Part, is_of, list_parts, read_small_parts
from rocproxy.trace.files.window import Window
from rocproxy.trace.imported import Origin
from rocproxy.trace.problems import Problem
from rocproxy.trace.records import Row
from rocproxy.trace.tables import TABLES


class StoredTrace:
    """A trace's launches, parts and problems. `Trace` adds its tables as DataFrames."""

    def __init__(
        self,
        path: Path,
        *,
        ranks: Iterable[int] | None = None,
        window: Sequence[float | None] | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.path = path.absolute()
        self.command = store.read_manifest(path).command
        self.launches = store.read_launches(path)
        self.scheduler = scheduler
        self._window = None if window is None else Window.of(window)
        self._listings: dict[str, list[Part]] = {}
        self._chosen = None if ranks is None else self._processes_of(set(ranks))

    def parts(self, table: str) -> list[Part]:
        """Return the parts that `scan` reads: those that are intact and have rows to give."""
        found = [part for part in self._listing(table) if part.rows]
        if table == "processes" and self._chosen is not None:
            return [part for part in found if is_of(part.path, self._chosen)]
        return found

    def count(self, table: str) -> int:
        """Return the number of rows in a table, without keeping them."""
        return sum(part.rows for part in self.parts(table))

    def rows(self, table: Literal["queues", "processes"], columns: Sequence[str]) -> list[Row]:
        """Return some columns of a small table, as dictionaries."""
        whole = self._queues if table == "queues" else self._processes
        return [*whole.select(columns).to_pylist()]

    def notes(self, column: str) -> list[str]:
        """Return the distinct texts in a column of `processes` that holds lists of them."""
        rows = self._processes[column].to_pylist()
        return list(dict.fromkeys(text for texts in rows for text in texts or ()))

    def labelled_notes(self) -> Iterator[tuple[str, str]]:
        """Yield the label and the text of each note that every summary shows."""
        for table in TABLES.values():
            for column, label in table.notes.items():
                yield from ((label, note) for note in self.notes(column))

    def require(self, what: str, otherwise: str) -> None:
        """Raise TraceError if `what` is among `lacks`. `otherwise` says what the source does."""
        if what in self.lacks:
            raise TraceError(f"{self.path} is imported from {self.imported}, which {otherwise}")

    def scan_arrow(self, table: str, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        """Yield a table part by part, as Arrow tables."""
        schema = schema_of(table, columns)
        return (part.read(schema) for part in self.parts(table))

    @cached_property
    def problems(self) -> list[Problem]:
        """Every reason why packets that the program sent may not be in the trace."""
        processes, queues = self._every_process.to_pylist(), self._queues.to_pylist()
        chosen = [
            row for row in processes if self._chosen is None or row["process"] in self._chosen
        ]
        listed = [part for table in TABLES for part in self._listing(table)]
        damaged = [part.path for part in listed if part.stored is None]
        windowed = [name for name, table in TABLES.items() if table.window]
        outside = {table: self._stored(table) - self.count(table) for table in windowed}
        if any(launch.finished for launch in self.launches):
            damaged += [self.path / table for table in self._missing_tables(processes)]
        return [
            *problems.of_launches(self.path, self.launches),
            *problems.of_processes(self.path, processes, self.launches),
            *problems.of_queues(queues),
            *self._missing_changes(queues),
            *problems.of_selection(processes, queues),
            *problems.of_files(damaged, self._surplus_rows(chosen)),
            *problems.of_subset(len(processes) - len(chosen), outside),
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
        return self.provenance.source if self.provenance else None

    @property
    def provenance(self) -> Origin | None:
        """An imported trace's files, and what they lack or leave unclear."""
        return next((launch.imported for launch in self.launches if launch.imported), None)

    @property
    def lacks(self) -> frozenset[str]:
        """What an imported trace's source cannot tell: names from `imported.LACKS`."""
        return frozenset(self.provenance.lacks if self.provenance else ())

    @property
    def timed(self) -> bool:
        """Whether GPU times were taken. Even then `start` and `end` are null where unknown."""
        return any(launch.features.get("timing") for launch in self.launches)

    @cached_property
    def has_calls(self) -> bool:
        """Whether HIP's calls were recorded. If not, `calls` is empty whatever the program did."""
        counted = self._every_process["calls"]
        is_on = all(launch.features.get("calls", True) for launch in self.launches)
        return is_on and not self.imported and not counted.null_count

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

    def _missing_tables(self, processes: Sequence[Row]) -> Iterator[str]:
        """Yield the tables that have lost their folder. An older trace never had a later table."""
        for name, table in TABLES.items():
            was_written = table.in_every_trace or any(row[name] is not None for row in processes)
            if was_written and not self._listing(name):
                yield name

    def _missing_changes(self, queues: Sequence[Row]) -> Iterator[Problem]:
        # While a collector runs, the counts can be ahead of the rows.
        if all(launch.finished for launch in self.launches):
            schema = schema_of("changes", ["queue", "offset"])
            whole = [replace(part, window=None) for part in self._listing("changes") if part.stored]
            yield from problems.of_changes(queues, (part.read(schema) for part in whole))

    def _surplus_rows(self, processes: Sequence[Row]) -> dict[str, int]:
        # While a collector runs, the tables are written at different moments.
        if not all(launch.finished for launch in self.launches):
            return {}
        written = {
            table: sum(process[table] or 0 for process in processes)
            for table in TABLES
            if table != "processes"
        }
        written["processes"] = sum(launch.processes for launch in self.launches)
        return {table: self._stored(table) - rows for table, rows in written.items()}

    @cached_property
    def _queues(self) -> pa.Table:
        return self._read("queues")

    @cached_property
    def _every_process(self) -> pa.Table:
        """The processes of all ranks, which tell the rank that each other part belongs to."""
        found = [part for part in self._listing("processes") if part.rows]
        return read_small_parts(found, schema_of("processes", None), self.scheduler)

    @cached_property
    def _processes(self) -> pa.Table:
        return self._every_process if self._chosen is None else self._read("processes")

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
            schema_of(table, [])  # which refuses a name that is no table's
            chosen = None if table == "processes" else self._chosen
            self._listings[table] = list_parts(
                self.path, table, chosen, self._window, self.scheduler
            )
        return self._listings[table]

    def _stored(self, table: str) -> int:
        return sum(part.stored or 0 for part in self._listing(table))

    def _read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        schema, found = schema_of(table, columns), self.parts(table)
        if TABLES[table].is_state:
            return read_small_parts(found, schema, self.scheduler)
        tables = [part.read(schema) for part in found]
        return pa.concat_tables(tables) if tables else arrays.table_of_rows(schema, [])


def schema_of(table: str, columns: Sequence[str] | None) -> pa.Schema:
    """Return the schema of some columns, or of all that users see."""
    if table not in TABLES:
        raise TraceError(f"A trace has no table {table!r}. It has {', '.join(TABLES)}.")
    if columns is None:
        columns = [name for name in TABLES[table].schema.names if name not in TABLES[table].hidden]
    return parts.select(table, [columns] if isinstance(columns, str) else columns)
