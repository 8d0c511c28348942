"""`--keep-last N`: drops all but a process's newest rows.

While the process runs, whole parts go. When it has ended, the rest is cut to exactly N. Cuts are
planned, saved in the checkpoint and only then made, and making one twice changes nothing.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.schema import NEVER


@dataclass
class Dropped:
    """What a checkpoint keeps."""

    rows: dict[str, int] = field(default_factory=dict)  # by table
    packets: dict[int, int] = field(default_factory=dict)  # by queue
    cuts: dict[str, dict[int, int]] = field(default_factory=dict)  # rows to keep, by table and part


class _Extent(NamedTuple):
    rows: int
    oldest: int
    newest: int


class Retention:
    """Keeps the last `keep` rows of each of a process's tables whose definition has an `age`."""

    def __init__(
        self,
        trace: Path,
        process: int,
        tables: Mapping[str, parts.Appender],
        keep: int,
        dropped: Dropped,
    ) -> None:
        self._trace, self._process, self._tables = trace, process, tables
        self._keep, self._dropped = keep, dropped
        self._extents: dict[str, dict[int, _Extent]] = {
            name: {} for name in tables if TABLES[name].age
        }
        self.cut()  # what a killed collector had planned

    def plan_while_running(self, spared: Container[str]) -> None:
        """Give up the oldest parts of each table that is not `spared`."""
        for name, extents in self._extents.items():
            table = self._tables[name]
            if table.position.rows <= self._keep or name in spared:
                continue
            for number in range(table.position.first_part, table.position.full_parts):
                if number not in extents:
                    times = _times(name, self._ages(name, number))
                    extents[number] = _Extent(len(times), times.min(), times.max())
            while extents and self._is_superseded(*extents.values()):
                number = table.position.first_part
                self._plan(name, number, 0)
                del extents[number]
                table.position = replace(table.position, first_part=number + 1)

    def _is_superseded(self, first: _Extent, *others: _Extent) -> bool:
        """Say whether the other parts have enough rows that are newer than all of the first."""
        return sum(one.rows for one in others if one.oldest >= first.newest) >= self._keep

    def plan_at_end(self) -> None:
        """Give up all but exactly the newest rows. Nothing can be appended afterwards."""
        for name in self._extents:
            table = self._tables[name]
            if table.position.rows <= self._keep:
                continue
            numbers = table.position.parts
            times = [_times(name, self._ages(name, number)) for number in numbers]
            owners = np.arange(len(times)).repeat([len(one) for one in times])
            newest = _newest(np.concatenate(times), self._keep)
            kept = np.bincount(owners[newest], minlength=len(times)).tolist()
            for number, one, rows in zip(numbers, times, kept, strict=True):
                if rows < len(one):
                    self._plan(name, number, rows)
            table.position = replace(table.position, full_parts=numbers.stop, tail_rows=0)

    def _plan(self, name: str, number: int, keep: int) -> None:
        ages, dropped, table = self._ages(name, number), self._dropped, self._tables[name]
        dropped.cuts.setdefault(name, {})[number] = keep
        dropped.rows[name] = dropped.rows.get(name, 0) + ages.num_rows - keep
        table.position = replace(table.position, rows=table.position.rows - ages.num_rows + keep)
        if TABLES[name].counted_by_queue:
            gone = arrays.int64_column(ages, "queue")[~_newest(_times(name, ages), keep)]
            for queue, count in np.transpose(np.unique(gone, return_counts=True)).tolist():
                dropped.packets[queue] = dropped.packets.get(queue, 0) + count

    def cut(self) -> None:
        """Make the planned cuts, which a checkpoint must hold by now."""
        for name, cuts in self._dropped.cuts.items():
            for number, keep in cuts.items():
                path = store.part_path(self._trace, name, self._process, number)
                if keep:
                    part = parts.read_part(path, TABLES[name].schema)
                    kept = arrays.numbers(_newest(_times(name, part), keep), pa.bool_())
                    parts.write_part(path, _without_unused_texts(part.filter(kept)))
                else:
                    path.unlink(missing_ok=True)
        self._dropped.cuts.clear()

    def _ages(self, name: str, number: int) -> pa.Table:
        """Return the columns of a part that `_times` needs."""
        columns = [str(TABLES[name].age)]
        if TABLES[name].counted_by_queue:
            columns.append("queue")
        return self._tables[name].read(number, parts.select(name, columns))


def _times(name: str, part: pa.Table) -> NDArray[np.int64]:
    """Return the times by which rows are kept. A row without one is the newest of all."""
    ages = part[TABLES[name].age].combine_chunks()
    times = np.where(arrays.valid_of(ages), arrays.values_of(ages, np.int64), NEVER)
    if TABLES[name].counted_by_queue:
        # Times within a queue can dip, and what is kept of it must have no holes.
        queues = arrays.int64_column(part, "queue")
        order = np.argsort(queues, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(queues[order])) + 1):
            times[rows] = np.maximum.accumulate(times[rows])
    return times


def _newest(times: NDArray[np.int64], count: int) -> arrays.Mask:
    chosen = np.zeros(len(times), np.bool_)
    chosen[np.argsort(times, kind="stable")[len(times) - count :]] = True
    return chosen


def _without_unused_texts(part: pa.Table) -> pa.Table:
    """Forget the names of dropped rows, which would show as categories with no row."""
    columns = [
        column.combine_chunks().dictionary_decode().dictionary_encode()
        if pa.types.is_dictionary(column.type)
        else column
        for column in part.columns
    ]
    return pa.Table.from_arrays(columns, schema=part.schema)
