"""Reads a profiler's SQLite database without changing it."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from rocproxy.errors import SourceError
from rocproxy.formats.import_.profiles import frame_of
from rocproxy.formats.import_.reading import Reading, excerpt
from rocproxy.formats.import_.recognising import Sample

_SIGNATURE = b"SQLite format 3\0"
_HEADER_BYTES = 100
_BATCH_ROWS = 1 << 14
_ROW_BYTES = 100  # about what a row takes in the file, for reporting progress


def has_table(sample: Sample, *prefixes: str, telltale: bytes) -> bool:
    """Say whether a file is a database with a table whose name starts with one of `prefixes`.

    A damaged one counts if its start holds `telltale`, so that reading it names the damage.
    """
    if sample.is_gzip or not sample.head.startswith(_SIGNATURE):
        return False
    try:
        with closing(_connect(sample.path)) as connection:
            return any(name.startswith(prefixes) for name in _tables(connection))
    except (sqlite3.Error, UnicodeDecodeError):
        return telltale in sample.head


@contextmanager
def open_database(path: Path, reading: Reading) -> Iterator["Database"]:
    """Open a database. An error of SQLite's, then or later, becomes a SourceError."""
    try:
        with closing(_connect(path)) as connection:
            database = Database(path, connection, reading)
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise SourceError(f"{path} {_cause(path, error)}") from None
    reading.files.append(path)
    reading.advance(database.unread_bytes)


class Database:
    """An open database. Only tables are read: a view can hide rows, or run without end."""

    def __init__(self, path: Path, connection: sqlite3.Connection, reading: Reading) -> None:
        self.path, self.tables = path, _tables(connection)
        self.unread_bytes = path.stat().st_size
        self._connection, self._reading = connection, reading
        if _is_cut_short(path):
            raise sqlite3.DatabaseError("the last page is not whole")

    def columns(self, table: str) -> set[str]:
        """Return the names of a table's columns. An absent table has none."""
        found = self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])
        return {name for (name,) in found} if table in self.tables else set()

    def name(self, table: str) -> str:
        """Return the name of a table that must be there, quoted for a query."""
        if table not in self.tables:
            raise SourceError(
                f"{self.path} has no table {excerpt(table)}. Import the file as it was written."
            )
        return '"{}"'.format(table.replace('"', '""'))

    def select(
        self,
        source: str,
        numbers: Mapping[str, str],
        texts: Mapping[str, str] | None = None,
        parameters: Sequence[object] = (),
    ) -> pd.DataFrame:
        """Return a query's rows. `source` is what follows FROM.

        `numbers` and `texts` map each column of the result to its SQL expression.
        """
        texts = {name: f"CAST({value} AS TEXT)" for name, value in (texts or {}).items()}
        query = f"SELECT {', '.join([*numbers.values(), *texts.values()])} FROM {source}"
        cursor, batches = self._connection.execute(query, parameters), []
        while (rows := cursor.fetchmany(_BATCH_ROWS)) or not batches:
            cells = zip(*rows, strict=True) if rows else [()] * (len(numbers) + len(texts))
            columns = {
                name: pa.array(values, pa.string()).dictionary_encode()
                if name in texts
                else self._integers(name, values)
                for name, values in zip([*numbers, *texts], cells, strict=True)
            }
            batches.append(pa.table(columns))
            read_bytes = min(self.unread_bytes, len(rows) * _ROW_BYTES)
            self.unread_bytes -= read_bytes
            self._reading.advance(read_bytes)
        return frame_of(pa.concat_tables(batches))

    def tags(self, table: str) -> dict[str, set[str]]:
        """Return the values that a table of metadata has for each tag."""
        if table not in self.tables:
            return {}
        rows = self.select(self.name(table), {}, {"tag": "tag", "value": "value"}).dropna()
        return {str(tag): set(own["value"]) for tag, own in rows.groupby("tag", observed=True)}

    def _integers(self, name: str, values: Sequence[object]) -> pa.Array:
        try:
            return pa.array(values).cast(pa.int64())
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
            wrong = next(value for value in values if not isinstance(value, int | None))
            raise SourceError(
                f"{self.path} has {excerpt(str(wrong))} as a row's {name}, which is no whole number."
            ) from None


def _has_journal(path: Path) -> bool:
    journals = (Path(f"{path.resolve()}-{kind}") for kind in ("wal", "journal"))
    return any(journal.is_file() and journal.stat().st_size for journal in journals)


def _connect(path: Path) -> sqlite3.Connection:
    # `immutable` takes no lock and makes no file, but it overlooks the rows in a journal.
    options = "mode=ro" if _has_journal(path) else "mode=ro&immutable=1"
    connection = sqlite3.connect(f"{path.resolve().as_uri()}?{options}", timeout=1, uri=True)
    connection.text_factory = lambda text: text.decode(errors="backslashreplace")
    connection.execute("PRAGMA trusted_schema = OFF")
    return connection


def _tables(connection: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
    return [name for (name,) in connection.execute(query)]


def _is_cut_short(path: Path) -> bool:
    """Say whether the file has fewer pages than its header counts."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    page_bytes, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    whole = pages * (1 << 16 if page_bytes == 1 else page_bytes)
    return path.stat().st_size < whole and not _has_journal(path)


def _cause(path: Path, error: Exception) -> str:
    if _is_cut_short(path):
        return (
            f"is cut short: the database stops after {path.stat().st_size:,} bytes. Copy it "
            "again, or let the profiler finish writing it."
        )
    if getattr(error, "sqlite_errorname", "") in ("SQLITE_BUSY", "SQLITE_READONLY_ROLLBACK"):
        return (
            "is in the middle of a write. Let the profiler finish. If it was killed, open the "
            "database once with `sqlite3`, which undoes that write."
        )
    return f"is a damaged database, or has an unknown layout: {error}."
