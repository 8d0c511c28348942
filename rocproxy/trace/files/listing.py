"""The parts of a table, checked and counted. A part can be sent to another machine to be read."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from rocproxy.errors import TraceError
from rocproxy.trace.compute import arrays, workers
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files import parts, store
from rocproxy.trace.files.window import Window

if TYPE_CHECKING:
    import pandas as pd

_PARTS_A_TASK = 128
_MOST_JOINED = 32  # each brings its own copy of the names


@dataclass(frozen=True, slots=True)
class Part:
    """A file as it was first seen: a live trace grows, and our views of it must agree."""

    table: str
    path: Path
    stored: int | None
    """Its rows, or None if it is damaged."""
    rows: int
    """Those that are in the window."""
    window: Window | None = None
    """None if all are."""

    @property
    def process(self) -> int | None:
        """Whose rows it has, if its name tells."""
        return _process_of(self.path)

    def read(self, schema: pa.Schema) -> pa.Table:
        """Return the columns in `schema`."""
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


def small_runs(found: Sequence[Part]) -> Iterator[list[Part]]:
    """Yield parts in runs that are read as one, because a frame costs more than few rows do."""
    run: list[Part] = []
    for part in found:
        run.append(part)
        if len(run) == _MOST_JOINED or sum(one.rows for one in run) >= parts.FULL_PART_ROWS:
            yield run
            run = []
    if run:
        yield run


def read_small_parts(found: Sequence[Part], schema: pa.Schema, scheduler: str | None) -> pa.Table:
    """Return a table of which each process has a few rows, so that opening parts is the work."""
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
        times = parts.read_part(path, parts.select(table, window.columns(table)))
    except TraceError:
        return Part(table, path, None, 0)
    inside = int(window.holds(table, times).sum()) if times.num_rows else 0
    return Part(table, path, times.num_rows, inside, window if inside < times.num_rows else None)
