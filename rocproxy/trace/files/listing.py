"""The parts of a table, checked and counted. A part can be sent to another machine to be read."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rocproxy.errors import TraceError
from rocproxy.trace.compute import arrays, workers
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files import parts, seal, store
from rocproxy.trace.files.parquet import ColumnStatistics, stored_statistics
from rocproxy.trace.files.step_spans import StepSpans
from rocproxy.trace.files.window import Window
from rocproxy.trace.tables.schema import NEVER

if TYPE_CHECKING:
    import pandas as pd

_PARTS_A_TASK = 128
_MOST_JOINED = 32  # Each part brings its own copy of the kernels' names.


@dataclass(frozen=True, slots=True)
class Part:
    """A part as it was when it was listed. A live trace grows, but every read must agree."""

    table: str
    path: Path
    stored: int | None
    """The number of its rows, or None if it is damaged."""
    rows: int
    """The number of its rows that are in the window and in the steps."""
    window: Window | None = None
    """None if all its rows are in the window."""
    steps: StepSpans | None = None
    """None if all its rows are in the chosen steps."""

    @property
    def process(self) -> int | None:
        """The process whose rows it holds, if its name says so."""
        return _process_of(self.path)

    def read(self, schema: pa.Schema) -> pa.Table:
        """Return the columns in `schema`."""
        if self.steps is not None:
            placing = self.steps.columns(self.table)
            rows = replace(self, steps=None).read(
                parts.select(self.table, [*schema.names, *placing])
            )
            held = self.steps.holds(Columns(rows.select(placing), self.table), self.table)
            return rows.filter(arrays.numbers(held, pa.bool_())).select(schema.names)
        if self.window is None:
            return parts.read_part(self.path, schema, self.stored)
        wider = parts.select(self.table, [*schema.names, *self.window.columns(self.table)])
        rows = parts.read_part(self.path, wider, self.stored)
        inside = arrays.numbers(self.window.holds(self.table, rows), pa.bool_())
        return rows.filter(inside).select(schema.names)

    def columns(self, schema: pa.Schema) -> Columns:
        """Return the columns in `schema` as plain arrays."""
        return Columns(self.read(schema), self.table, self.path)

    def frame(self, schema: pa.Schema) -> "pd.DataFrame":
        """Return the columns in `schema` as a DataFrame."""
        return self.columns(schema).frame


def list_parts(
    trace: Path,
    table: str,
    processes: Container[int] | None = None,
    window: Window | None = None,
    scheduler: str | None = None,
) -> list[Part]:
    """Check and count a table's parts. Those of other `processes` are never opened."""
    paths = store.part_paths(trace, table)
    if processes is not None:
        paths = [path for path in paths if is_of(path, processes)]
    survey = partial(_survey, table, window if Window.columns(table) else None)
    surveys = workers.run(survey, workers.runs_of(paths, _PARTS_A_TASK), scheduler)
    return [part for found in surveys for part in found]


def within_steps(
    found: Sequence[Part], steps: Mapping[int, StepSpans], scheduler: str | None
) -> list[Part]:
    """Return a table's parts with only the rows that the steps of their processes hold."""
    if not found or not StepSpans.columns(found[0].table):
        return [*found]
    paired = [(part, steps.get(part.process or 0, StepSpans())) for part in found]
    narrowed = workers.run(_narrow_all, workers.runs_of(paired, _MOST_JOINED), scheduler)
    return [part for task in narrowed for part in task]


def _narrow_all(task: Sequence[tuple[Part, StepSpans]]) -> list[Part]:
    return [_narrow(part, steps) for part, steps in task]


def _narrow(part: Part, steps: StepSpans) -> Part:
    if not part.rows or not len(steps.starts):
        return replace(part, rows=0)
    last = int(steps.ends.max())
    hull = Window(int(steps.starts[0]), None if last == NEVER else last + 1)
    if not _examine(part.table, hull, part.path).rows:  # which mostly reads no row
        return replace(part, rows=0)
    rows = part.columns(parts.select(part.table, steps.columns(part.table)))
    steps = steps.near(rows, part.table)
    held = int(steps.holds(rows, part.table).sum())
    return part if held == part.rows else replace(part, rows=held, steps=steps)


def small_runs(found: Sequence[Part]) -> Iterator[list[Part]]:
    """Group small parts to be read together: making a DataFrame costs more than a few rows do."""
    run: list[Part] = []
    for part in found:
        run.append(part)
        if len(run) == _MOST_JOINED or sum(one.rows for one in run) >= parts.FULL_PART_ROWS:
            yield run
            run = []
    if run:
        yield run


def read_small_parts(found: Sequence[Part], schema: pa.Schema, scheduler: str | None) -> pa.Table:
    """Read a table that has a few rows for each process, so that opening parts takes the time."""
    tasks = workers.runs_of(found, _PARTS_A_TASK)
    tables = [*workers.run(partial(_joined, schema), tasks, scheduler)]
    return pa.concat_tables(tables) if tables else arrays.table_of_rows(schema, [])


def _joined(schema: pa.Schema, found: Sequence[Part]) -> pa.Table:
    return pa.concat_tables(part.read(schema) for part in found).combine_chunks()


def is_of(path: Path, processes: Container[int]) -> bool:
    """Say whether a part can have rows of these processes."""
    return (process := _process_of(path)) is None or process in processes


def _process_of(path: Path) -> int | None:
    number = path.name.partition("-")[0]  # as `store.part_path` names it
    return int(number) if number.isdecimal() else None


def _survey(table: str, window: Window | None, paths: Sequence[Path]) -> list[Part]:
    # A worker that lacks the file system would otherwise call every part damaged.
    if not paths[0].parent.is_dir():
        raise TraceError(
            f"Cannot see {paths[0].parent} from {workers.host()}. Every worker needs the trace "
            "under the same path."
        )
    return [_examine(table, window, path) for path in paths]


def _examine(table: str, window: Window | None, path: Path) -> Part:
    if window is None:
        stored = parts.count_rows(path)
        return Part(table, path, stored, stored or 0)
    try:
        with parts.reading(path):
            file = seal.open_intact(path)
            stored, inside = file.metadata.num_rows, _count_inside(table, window, file)
    except TraceError:
        return Part(table, path, None, 0)
    return Part(table, path, stored, inside, window if inside < stored else None)


def _count_inside(table: str, window: Window, file: pq.ParquetFile) -> int:
    """Count a part's rows in the window. Its times are decoded only if statistics cannot tell."""
    rows, names = int(file.metadata.num_rows), window.columns(table)
    if not rows:
        return 0
    starts, ends = _statistics(file, names[0]), _statistics(file, names[-1])
    if starts and ends:
        if _none_inside(window, starts, ends):
            return 0
        if _all_inside(window, starts, ends):
            return rows
    times = file.read(names, use_threads=False)
    columns = {name: times[name] for name in times.column_names}
    return int(
        window.holds(table, arrays.table_of(parts.select(table, names), columns, rows)).sum()
    )


def _statistics(file: pq.ParquetFile, name: str) -> ColumnStatistics | None:
    """Return a column's statistics. The parts of older traces have none."""
    names = file.schema.names
    if file.num_row_groups != 1 or name not in names:
        return None
    return stored_statistics(file.metadata.row_group(0).column(names.index(name)))


# As in `Window.holds`, a row with no start is in no window, and a row with no end goes on forever.
def _none_inside(window: Window, starts: ColumnStatistics, ends: ColumnStatistics) -> bool:
    if starts.bounds is None:
        return True
    if window.end is not None and np.int64(starts.bounds[0]) >= window.end:
        return True
    if window.start is None or ends.bounds is None or ends.nulls:
        return False
    return bool(np.int64(ends.bounds[1]) < window.start)


def _all_inside(window: Window, starts: ColumnStatistics, ends: ColumnStatistics) -> bool:
    if starts.bounds is None or starts.nulls:
        return False
    if window.end is not None and np.int64(starts.bounds[1]) >= window.end:
        return False
    if window.start is None or ends.bounds is None:
        return True
    return bool(np.int64(ends.bounds[0]) >= window.start)
