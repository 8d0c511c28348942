"""Finds the few rows that `status` needs, in a time that does not grow with the trace."""

from bisect import bisect_right
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.errors import TraceError
from rocproxy.trace.files import parts, store
from rocproxy.trace.tables import TABLES

_PARTS_FOR_EACH_QUEUE = 16
_RECENT_PARTS = 2


class Wanted(NamedTuple):
    """A queue's packets from `first` up to `end`, none of which was sent after `before`."""

    first: int
    end: int
    before: int | None


def packets(trace: Path, process: int, wanted: Mapping[int, Wanted]) -> dict[int, pa.Table]:
    """Return those of each queue's wanted packets that can be found, in index order."""
    paths = _paths(trace, "packets", process)
    starts: dict[Path, int] = {}

    def start_of(path: Path) -> int:
        if path not in starts:
            starts[path] = pc.min(_read(path, parts.select("packets", ["time"]))["time"]).as_py()
        return starts[path] or 0

    # Parts are written in the order of time, so a queue that stopped long ago is found at once.
    # The search starts one part later, because a collector that falls behind keeps that order
    # only roughly.
    last = {
        queue: len(paths) - 1
        if one.before is None or len(paths) <= 2
        else min(bisect_right(paths, one.before, key=start_of), len(paths) - 1)
        for queue, one in wanted.items()
        if one.first < one.end
    }
    found = {queue: [TABLES["packets"].schema.empty_table()] for queue in wanted}
    for at in reversed(range(len(paths))):
        if queues := [queue for queue in last if 0 <= last[queue] - at < _PARTS_FOR_EACH_QUEUE]:
            part = _read(paths[at], TABLES["packets"].schema)
            for queue in queues:
                rows = part.filter(pc.equal(part["queue"], queue))
                if len(rows) and rows["index"][0].as_py() <= wanted[queue].first:
                    del last[queue]
                found[queue].append(between(rows, wanted[queue].first, wanted[queue].end))
    return {queue: pa.concat_tables(reversed(tables)) for queue, tables in found.items()}


def between(rows: pa.Table, first: int, end: int) -> pa.Table:
    """Return the rows whose index is from `first` up to `end`."""
    index = rows["index"]
    return rows.filter(pc.and_(pc.greater_equal(index, first), pc.less(index, end)))


def recent(trace: Path, table: str, process: int) -> pa.Table:
    """Return a process's most recent rows of a table, without the hidden columns."""
    definition = TABLES[table]
    shown = [name for name in definition.schema.names if name not in definition.hidden]
    schema = parts.select(table, shown)
    tables = [_read(path, schema) for path in _paths(trace, table, process)[-_RECENT_PARTS:]]
    return pa.concat_tables([schema.empty_table(), *tables])


def _paths(trace: Path, table: str, process: int) -> list[Path]:
    first = store.part_path(trace, table, process)
    return sorted(first.parent.glob(f"{first.name.partition('-')[0]}-*.parquet"))


def _read(path: Path, schema: pa.Schema) -> pa.Table:
    # A part may be damaged, or just deleted from a live trace. The status then lacks its rows.
    try:
        return parts.read_part(path, schema, parts.count_rows(path) or 0)
    except TraceError:
        return schema.empty_table()
