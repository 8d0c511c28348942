"""Puts times that come later than their rows into `start` and `end`.

No row waits for its time. A time that comes in the same flush as its row is written with it; for a
later one, those columns of the row's part are replaced. Doing so twice changes nothing, so it
needs no checkpoint of its own: the spool keeps a time until the flush that placed it is committed.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.base import Batch, Decoder, TableDecoder
from rocproxy.capture.spool.layout import ChunkKind, structure
from rocproxy.errors import TraceError
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.tables import TABLES

TIME_RECORD = structure(queue="u4", unused="u4", index="u8", start_ns="i8", end_ns="i8")
TIME_CHUNKS = ChunkKind("TIMES", 3, TIME_RECORD)

# A key names a row. Its low bits are the row's `index`. Above them is the queue's number in its
# process, or 0 in a table whose rows are found by `index` alone.
_INDEX_BITS = 40
_COLUMNS = {"start": "start_ns", "end": "end_ns"}
# For each part and queue, the first and last key that still has no time.
_GAP = np.dtype([("part", "i8"), ("first", "i8"), ("last", "i8")])

Keys = NDArray[np.int64]


class _Awaited:
    """Columns whose values come together, the values at hand, and the rows that lack them."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._gaps = np.empty(0, _GAP)
        self.expect(np.empty(0, np.int64), {})

    def expect(self, keys: Keys, times: Mapping[str, NDArray[np.int64]]) -> None:
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self._times = {name: values[order] for name, values in times.items()}

    def wanting_parts(self) -> set[int]:
        """Return the parts that an expected time may belong to."""
        gaps = self._gaps
        before = self._keys.searchsorted(gaps["first"])
        return set(gaps["part"][before < self._keys.searchsorted(gaps["last"], "right")].tolist())

    def fill(self, number: int, part: pa.Table, keys: Keys, keyed: arrays.Mask) -> dict[str, Any]:
        """Note which rows of a part lack times. Return its columns if a new time fills one."""
        untimed = ~arrays.valid_of(part[self._columns[-1]].chunk(0))
        rows = np.flatnonzero(untimed & keyed)
        keys = keys[rows]
        found, picks = _look_up(self._keys, keys)
        self._note_gaps(number, keys[~found])
        if not len(picks):
            return {}
        rows, columns = rows[found], {}
        untimed[rows] = False
        for name, times in self._times.items():
            values = arrays.int64_column(part, name).copy()
            values[rows] = times[picks]
            columns[name] = arrays.numbers(values, pa.int64(), ~untimed)
        return columns

    def _note_gaps(self, number: int, keys: Keys) -> None:
        keys = np.sort(keys, kind="stable")
        queues = keys >> _INDEX_BITS
        firsts = keys[np.diff(queues, prepend=queues[:1] - 1) != 0]
        gaps = np.empty(len(firsts), _GAP)
        gaps["part"], gaps["first"] = number, firsts
        gaps["last"] = keys[np.diff(queues, append=queues[-1:] + 1) != 0]
        self._gaps = np.concatenate([self._gaps[self._gaps["part"] != number], gaps])


class LateAppender(parts.Appender):
    """An appender for a table in which some columns get their values later than the rest.

    In each flush, call `expect_values`, then `append` if there are rows, then `settle`.
    `key` is `index`, with or without `queue`. The columns of each of `groups` come together.
    """

    def __init__(
        self,
        trace: Path,
        table: str,
        process: int,
        position: parts.Position,
        key: Sequence[str],
        groups: Sequence[tuple[str, ...]],
    ) -> None:
        super().__init__(trace, table, process, position)
        self._by_queue = "queue" in key
        self._schema = parts.select(table, [*key, *(name for group in groups for name in group)])
        self._awaited = {group: _Awaited(group) for group in groups}
        for number in position.parts:
            if part := self._load(number):
                self._times_of(number, part)

    def expect_values(self, keys: Keys, times: Mapping[str, NDArray[np.int64]]) -> None:
        """Take a flush's values for the columns of one group."""
        self._awaited[tuple(times)].expect(keys, times)

    def settle(self) -> None:
        """Write the times whose rows came in earlier flushes. Those with no row are dropped."""
        for number in sorted({n for one in self._awaited.values() for n in one.wanting_parts()}):
            if (part := self._load(number)) and (times := self._times_of(number, part)):
                self.revise(number, times)

    def _completed(self, part: pa.Table) -> pa.Table:
        times = self._times_of(self.position.full_parts, part)
        return arrays.with_columns(part, times) if times else part

    def _load(self, number: int) -> pa.Table | None:
        try:
            return self.read(number, self._schema).combine_chunks()
        except TraceError:
            return None  # The reader reports a damaged part, and the others must still be written.

    def _times_of(self, number: int, part: pa.Table) -> pa.Table | None:
        queues = store.local_queue(arrays.int64_column(part, "queue")) if self._by_queue else 0
        keys, keyed = (
            late_keys(queues, arrays.int64_column(part, "index")),
            arrays.valid_of(part["index"].chunk(0)),
        )
        columns: dict[str, pa.Array] = {}
        for awaited in self._awaited.values():
            columns |= awaited.fill(number, part, keys, keyed)
        return pa.Table.from_arrays([*columns.values()], [*columns]) if columns else None


class TimedAppender(LateAppender):
    """Adds rows to `packets` or `copies`, and their GPU times."""

    def __init__(self, trace: Path, table: str, process: int, position: parts.Position) -> None:
        key = ["queue", "index"] if TABLES[table].counted_by_queue else ["index"]
        super().__init__(trace, table, process, position, key, [tuple(_COLUMNS)])

    def expect(self, records: NDArray[np.void]) -> None:
        """Take this table's share of a flush's TimeRecords."""
        ours = np.flatnonzero((records["queue"] != 0) == self._by_queue)
        keys = late_keys(records["queue"][ours], records["index"][ours])
        self.expect_values(keys, {name: records[field][ours] for name, field in _COLUMNS.items()})


class TimedDecoder(TableDecoder):
    """The decoder of a table whose rows get GPU times with --timing."""

    def open_appender(self, position: parts.Position) -> parts.Appender:
        """Return an appender that TimeDecoder can give times to, if there will be any."""
        if not self.shared.features.get("timing"):
            return super().open_appender(position)
        return TimedAppender(self.shared.trace, self.table.name, self.process.number, position)


class TimeDecoder(Decoder):
    """Puts GPU times into the rows of the TimedDecoders."""

    chunk_kinds = (TIME_CHUNKS,)

    def prepare(self, batch: Batch) -> None:
        """Hand over the times first, so that a row of the same batch is written only once."""
        records = batch.records(TIME_CHUNKS)
        for appender in self._appenders():
            appender.expect(records)

    def decode(self, batch: Batch) -> None:
        """Write the times whose rows came in earlier batches."""
        for appender in self._appenders():
            appender.settle()

    def _appenders(self) -> list[TimedAppender]:
        return [one for one in self.shared.appenders.values() if isinstance(one, TimedAppender)]


def late_keys(queues: NDArray[Any] | int, indices: NDArray[Any]) -> Keys:
    """Return the keys by which times find their rows."""
    low = indices.astype(np.int64) & (1 << _INDEX_BITS) - 1
    return np.asarray(queues, np.int64) << _INDEX_BITS | low


def _look_up(known: Keys, keys: Keys) -> tuple[arrays.Mask, NDArray[np.intp]]:
    """Return which `keys` are among the sorted `known`, and where those are."""
    places = known.searchsorted(keys)
    found = places < len(known)
    found[found] = known[places[found]] == keys[found]
    return found, places[found]
