"""What a trace's files say about it, and whether they are whole.

Nothing here imports pandas, which would delay the summary at the end of a short run.
"""

import copy
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import pyarrow as pa

from rocproxy.errors import RocproxyError, TraceError
from rocproxy.text import numbered
from rocproxy.trace import problems
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.files.listing import Part, is_of, list_parts, read_small_parts, within_steps
from rocproxy.trace.files.step_spans import StepSpans
from rocproxy.trace.files.window import Window
from rocproxy.trace.imported import Origin
from rocproxy.trace.problems import Problem
from rocproxy.trace.records import Row
from rocproxy.trace.steps import absent
from rocproxy.trace.steps.found import Omissions, Steps, find_steps
from rocproxy.trace.steps.request import Numbers, StepRequest, StepsLike
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.schema import NEVER
from rocproxy.trace.variables import ROCJITSU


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
        self.window = None if window is None else Window.of(window)
        """The stretch of time to which the tables are narrowed, if they are."""
        self._listings: dict[str, list[Part]] = {}
        self._chosen = None if ranks is None else self._processes_of(set(ranks))
        self.selection: Steps | None = None
        """The steps to which the tables are narrowed, if they are."""
        self._selected: dict[str, list[Part]] = {}

    def select(self, range: str | None = None, steps: "StepsLike | None" = None) -> Self:
        """Return the trace with only what some steps of a range hold, as `load` describes."""
        if range is None and steps is None:
            return self
        known = self.recorded_steps if self.selection is None else self.selection
        name = range if range is not None or known is None else known.name
        if name is None:
            raise TraceError(f"--steps needs --range. {self.explain_steps(None)}")
        if self.lacks & {"ranges", "submit_times"}:
            raise TraceError(
                f"{self.path} is imported from {self.imported}, and does not tell what was sent "
                "inside a range. That takes rocprofv3 with --marker-trace and --hip-trace."
            )
        found = self.steps_of(name)
        try:
            wanted = StepRequest(name, Numbers.of(steps))
        except RocproxyError as error:
            raise TraceError(f"{error} {self.explain_steps(found)}") from None
        if not (chosen := found.among(wanted.numbers)):
            raise TraceError(f"Cannot find {wanted} in {self.path}. {self.explain_steps(found)}")
        return self.with_steps(chosen)

    def steps_of(self, name: str) -> Steps:
        """Return the steps of a range. There may be none."""
        if self.selection is None:
            return find_steps(name, self._unwindowed("ranges"), self.omissions, self.scheduler)
        if self.selection.name != name:
            raise TraceError(f'{self.path} was loaded with {self.selection}, not of "{name}".')
        return self.selection

    def with_steps(self, steps: Steps) -> Self:
        """Return the trace with only what these steps, from `steps_of`, hold."""
        narrowed = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(narrowed, name)
        narrowed.selection, narrowed._selected = steps, {}
        return narrowed

    def explain_steps(self, found: Steps | None) -> str:
        """Return sentences on the ranges that there are, and on the steps that were `found`."""
        ran = absent.ranges_that_ran(self.rows("processes", ["range_counts"]))
        return absent.what_exists(found, self._unwindowed("ranges"), ran)

    def why_no_whole_step(self, whole: Steps) -> str | None:
        """Say if a rank left something out on request, and has none of the steps in `whole`."""
        rows = self.rows("processes", ["process", "rank"])
        lacking = {row["rank"] or 0 for row in rows if self.omissions(row["process"]).has_any}
        lacking -= {own.rank for own in whole.processes.values() if own.chosen.any()}
        if not lacking:
            return None
        where = f" on {numbered('rank', sorted(lacking))}" if whole else ""
        return (
            f'No step of "{whole.name}" was recorded whole{where}. Pause and resume between steps.'
        )

    def omissions(self, process: int) -> Omissions:
        """Return what a process left out on request."""
        # It lacks its row in a live trace, or if that part is damaged.
        return self._omissions.get(process, Omissions(has_any=True, has_ranges=True, kept_from=-1))

    @property
    def has_omissions(self) -> bool:
        """Whether anything was left out of the recording on request."""
        return any(one.has_any for one in self._omissions.values())

    @cached_property
    def recorded_steps(self) -> StepRequest | None:
        """The steps to which the recording was limited, if it was."""
        requests = (StepRequest.of_features(launch.features) for launch in self.launches)
        return next(filter(None, requests), None)

    def parts(self, table: str) -> list[Part]:
        """Return the parts that `scan` reads: those that are intact and have rows to give."""
        found = [part for part in self._within_steps(table) if part.rows]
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

    def every_process(self, columns: Sequence[str]) -> list[Row]:
        """Return what `rows` does for `processes`, but also for ranks that were not loaded."""
        return [*self._every_process.select(columns).to_pylist()]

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
        inside = {table: sum(part.rows for part in self._listing(table)) for table in windowed}
        outside = {table: self._stored(table) - rows for table, rows in inside.items()}
        other_steps = {table: rows - self.count(table) for table, rows in inside.items()}
        if any(launch.finished for launch in self.launches):
            damaged += [self.path / table for table in self._missing_tables(processes)]
        return [
            *problems.of_launches(self.path, self.launches),
            *problems.of_processes(self.path, processes, self.launches),
            *problems.of_queues(queues),
            *self._missing_changes(queues),
            *problems.of_selection(processes, queues, self.recorded_steps),
            *problems.of_files(damaged, self._surplus_rows(chosen)),
            *problems.of_subset(len(processes) - len(chosen), outside, self.selection, other_steps),
        ]

    @property
    def complete(self) -> bool:
        """Whether the trace proves that it holds every packet. If not, see `problems`."""
        return not self.problems

    @property
    def simulated(self) -> bool:
        """Whether the GPU was simulated: then no time counts, and see `computed`."""
        return any(launch.simulator is not None for launch in self.launches) or self.on_rocjitsu

    @property
    def on_rocjitsu(self) -> bool:
        """Whether the GPU was AMD's emulator, which was started around rocproxy or under it."""
        if any(launch.features.get("rocjitsu") for launch in self.launches):
            return True
        return any(ROCJITSU in (one or ()) for one in self._every_process["variables"].to_pylist())

    @property
    def computed(self) -> bool:
        """Whether the simulator ran the kernels' instructions, so that there are `counters`."""
        return bool(self.launches) and all(launch.computes for launch in self.launches)

    @property
    def simulation_caveat(self) -> str:
        """What every report on a `simulated` trace says."""
        is_emulated = self.computed or self.on_rocjitsu
        kernels = "kernels were emulated" if is_emulated else "kernels computed nothing"
        return f"{kernels}, and times mean nothing."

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
        if self.imported:
            return any(counted.to_pylist())
        return is_on and not counted.null_count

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
            whole = self._unwindowed("changes")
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
            low, high = min(known, default=0), max(known, default=0)
            has = f"only rank is {low}" if low == high else f"ranks run from {low} to {high}"
            raise TraceError(f"{self.path} has no rank {unknown[0]!r}. Its {has}.")
        return {process for process, rank in rank_of.items() if rank in ranks}

    def _listing(self, table: str) -> list[Part]:
        if table not in self._listings:
            schema_of(table, [])  # which refuses a name that is no table's
            chosen = None if table == "processes" else self._chosen
            self._listings[table] = list_parts(
                self.path, table, chosen, self.window, self.scheduler
            )
        return self._listings[table]

    def _unwindowed(self, table: str) -> list[Part]:
        found = self._listing(table)
        return [replace(part, rows=part.stored, window=None) for part in found if part.stored]

    def _within_steps(self, table: str) -> list[Part]:
        if self.selection is None:
            return self._listing(table)
        if table not in self._selected:
            self._selected[table] = within_steps(self._listing(table), self._spans, self.scheduler)
        return self._selected[table]

    @cached_property
    def _spans(self) -> dict[int, StepSpans]:
        chosen = {} if self.selection is None else self.selection.processes
        return {process: own.chosen_spans() for process, own in chosen.items()}

    @cached_property
    def _omissions(self) -> dict[int, Omissions]:
        queues = self.rows("queues", ["process", *problems.QUEUE_OMISSIONS])
        lack_packets = {q["process"] for q in queues if any(q[n] for n in problems.QUEUE_OMISSIONS)}
        kept_from = self._kept_from()
        return {
            row["process"]: Omissions(
                row["process"] in lack_packets or any(row[n] for n in problems.PROCESS_OMISSIONS),
                bool(row["unrecorded_ranges"]),
                kept_from.get(row["process"], -1),
            )
            for row in self.rows("processes", ["process", *problems.PROCESS_OMISSIONS])
        }

    def _kept_from(self) -> dict[int, int]:
        """Return the time from which --keep-last has kept all that each process sent."""
        limits = (launch.features.get("keep_last", NEVER) for launch in self.launches)
        limit, kept_from = min(limits, default=NEVER), dict[int, int]()
        for name, table in TABLES.items():
            if limit == NEVER or table.age is None or name == "ranges":
                continue
            rows, oldest = Counter[int](), dict[int, int]()
            for part in self._unwindowed(name):
                ages = part.columns(schema_of(name, ["process", table.age]))
                rows[ages.process] += len(ages)
                first = int(ages.numbers(table.age, NEVER).min())
                oldest[ages.process] = min(oldest.get(ages.process, NEVER), first)
            for process in (process for process, count in rows.items() if count >= limit):
                kept_from[process] = max(kept_from.get(process, -1), oldest[process])
        return kept_from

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
