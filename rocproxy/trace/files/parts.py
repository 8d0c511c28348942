"""Writes and reads the Parquet parts of a table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rocproxy.errors import TraceError
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parquet, seal, store
from rocproxy.trace.masking import mask_command_line
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.schema import IMPORTED, loosened
from rocproxy.trace.variables import mask_variable

# A part with fewer rows is rewritten with the next ones, so a slow program makes few files.
FULL_PART_ROWS = 32768


def write_part(path: Path, table: pa.Table, writer: str = "") -> None:
    """Write or replace a small part, atomically. `writer` is as for `store.replacing`."""
    file = pa.BufferOutputStream()
    pq.write_table(table, file, compression="zstd", write_page_checksum=True)
    _store(path, file.getvalue().to_pybytes(), writer)


def _store(path: Path, file: bytes | bytearray, writer: str = "") -> None:
    with store.replacing(path, writer) as hidden:
        hidden.write_bytes(seal.sealed(file))


def write_empty_tables(trace: Path, writer: str) -> None:
    """Give every table a part with no rows, so that any reader finds its columns."""
    for name in TABLES:
        (trace / name).mkdir(exist_ok=True)
        path = trace / name / "empty.parquet"
        if not path.exists():
            write_part(path, arrays.table_of_rows(TABLES[name].schema, []), writer)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Raise TraceError if this block finds the part at `path` damaged."""
    try:
        yield
    except MemoryError:  # Arrow's is an ArrowException too, but says nothing about the part.
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise TraceError(f"Cannot read {path}: {error}.") from error


def count_rows(path: Path) -> int | None:
    """Return the rows of a part without decoding them, or None if it is damaged."""
    try:
        with reading(path):
            return int(seal.open_intact(path).metadata.num_rows)
    except TraceError:
        return None


def read_part(path: Path, schema: pa.Schema, rows: int | None = None) -> pa.Table:
    """Return the first `rows` rows, or all, of the columns in `schema`; those it lacks are null."""
    with reading(path):
        file = seal.open_intact(path)
        rows = file.metadata.num_rows if rows is None else rows
        table = file.read(schema.names, use_threads=False).slice(0, rows)
        if table.num_rows < rows:
            raise ValueError(f"it has {table.num_rows} rows instead of {rows}")
        if path.parent.name == "processes":
            table = _without_secrets(table)
        if IMPORTED in (table.schema.metadata or ()):
            schema = loosened(schema, [field.name for field in table.schema if field.nullable])
        if table.schema.equals(schema):
            return table.replace_schema_metadata(schema.metadata)
        return arrays.table_of(schema, {name: table[name] for name in table.column_names}, rows)


def _without_secrets(processes: pa.Table) -> pa.Table:
    """Mask the commands and variables, which a trace from an earlier release has in full."""
    masks: dict[str, Callable[[Any], object]] = {
        "command": mask_command_line,
        "variables": lambda variables: [mask_variable(one) for one in variables if one],
    }
    for name in masks.keys() & processes.column_names:
        stored = processes[name].to_pylist()
        masked = [value and masks[name](value) for value in stored]
        if masked != stored:
            schema = pa.schema([processes.field(name)])
            column = arrays.table_of_rows(schema, [{name: value} for value in masked])
            processes = arrays.with_columns(processes, column)
    return processes


def select(table: str, columns: Sequence[str]) -> pa.Schema:
    """Return the schema of some of a table's columns."""
    schema = TABLES[table].schema
    if unknown := [name for name in columns if name not in schema.names]:
        raise TraceError(f"{table} has no column {unknown[0]!r}. It has {', '.join(schema.names)}.")
    return pa.schema([schema.field(name) for name in dict.fromkeys(columns)], schema.metadata)


@dataclass(frozen=True)
class Position:
    """How far a process's share of a table is written."""

    rows: int = 0
    full_parts: int = 0
    tail_rows: int = 0  # in the part after the full ones
    first_part: int = 0  # those before it were dropped for --keep-last

    @property
    def parts(self) -> range:
        """The numbers of the parts that there are."""
        return range(self.first_part, self.full_parts + (1 if self.tail_rows else 0))


class Appender:
    """Adds rows to one process's share of a table.

    It starts from `position`, and undoes whatever a killed collector wrote beyond that.
    """

    def __init__(self, trace: Path, table: str, process: int, position: Position) -> None:
        self._place = trace, table, process
        self._rising = TABLES[table].rising
        self.position = position
        self._tail = None
        if position.tail_rows:
            self._tail = read_part(self._path(), TABLES[table].schema, position.tail_rows)
            self._write(self._tail)
        else:
            # A checkpoint follows each append, so no later part can exist.
            self._path().unlink(missing_ok=True)

    def append(self, rows: pa.Table) -> None:
        """Make `rows` visible in the trace. Save `position` before the next call."""
        part = rows if self._tail is None else pa.concat_tables([self._tail, rows]).combine_chunks()
        part = self._completed(part)
        self._write(part)
        full = part.num_rows >= FULL_PART_ROWS
        self._tail = None if full else part
        self.position = replace(
            self.position,
            rows=self.position.rows + rows.num_rows,
            full_parts=self.position.full_parts + (1 if full else 0),
            tail_rows=0 if full else part.num_rows,
        )

    def read(self, number: int, schema: pa.Schema) -> pa.Table:
        """Return some columns of one of `position.parts`."""
        return read_part(store.part_path(*self._place, number), schema)

    def _completed(self, part: pa.Table) -> pa.Table:
        """Return a part as `append` is to write it. A subclass may fill in what it knows."""
        return part

    def revise(self, number: int, columns: pa.Table) -> None:
        """Replace some columns of a part that `read` has just found intact."""
        path = store.part_path(*self._place, number)
        _store(path, parquet.with_columns(path.read_bytes(), columns, self._rising))
        if self._tail is not None and number == self.position.full_parts:
            self._tail = arrays.with_columns(self._tail, columns)

    def _write(self, part: pa.Table) -> None:
        _store(self._path(), parquet.encode(part, self._rising))

    def _path(self) -> Path:
        return store.part_path(*self._place, self.position.full_parts)
