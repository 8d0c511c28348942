"""Puts GPU times into `start` and `end` of the rows that they belong to.

No row waits for its time. A time that comes in the same flush as its row is written with it; for a
later one, those two columns of the row's part are replaced. Doing so twice changes nothing, so it
needs no checkpoint of its own: the spool keeps a time until the flush that placed it is committed.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.layout import TIME_RECORD
from rocproxy.errors import TraceError
from rocproxy.trace import arrays, parts, store

# A key has the queue's number in its process, or 0 for copies, above these bits of the index.
_INDEX_BITS = 40
_COLUMNS = {"start": "start_ns", "end": "end_ns"}
# For each part and queue, the first and last key that still has no time.
_GAP = np.dtype([("part", "i8"), ("first", "i8"), ("last", "i8")])

Keys = NDArray[np.int64]


class TimedAppender(parts.Appender):
    """Adds rows to `packets` or `copies`. In each flush: `expect`, any `append`, then `settle`."""

    def __init__(self, trace: Path, table: str, process: int, position: parts.Position) -> None:
        super().__init__(trace, table, process, position)
        self._of_copies = table == "copies"
        key = ["index"] if self._of_copies else ["queue", "index"]
        self._schema = parts.select(table, [*key, *_COLUMNS])
        self._gaps = np.empty(0, _GAP)
        self.expect(np.empty(0, TIME_RECORD))
        for number in position.parts:
            if part := self._load(number):
                self._times_of(number, part)

    def expect(self, records: NDArray[np.void]) -> None:
        """Take this table's share of a flush's TimeRecords."""
        ours = np.flatnonzero((records["queue"] == 0) == self._of_copies)
        keys = _keys(records["queue"][ours], records["index"][ours])
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self._times = {name: records[field][ours[order]] for name, field in _COLUMNS.items()}

    def settle(self) -> None:
        """Write the times whose rows came in earlier flushes. Those with no row are dropped."""
        gaps = self._gaps
        before = self._keys.searchsorted(gaps["first"])
        wanted = before < self._keys.searchsorted(gaps["last"], "right")
        for number in sorted(set(gaps["part"][wanted].tolist())):
            if (part := self._load(number)) and (times := self._times_of(number, part)):
                self._revise(number, times)

    def _completed(self, part: pa.Table) -> pa.Table:
        times = self._times_of(self.position.full_parts, part)
        return arrays.with_columns(part, times) if times else part

    def _load(self, number: int) -> pa.Table | None:
        try:
            return self.read(number, self._schema).combine_chunks()
        except TraceError:
            return None  # The reader reports a damaged part, and the others must still be written.

    def _times_of(self, number: int, part: pa.Table) -> pa.Table | None:
        """Note a part's gaps. Return its `start` and `end`, if an expected time is new to it."""
        untimed = ~arrays.valid_of(part["end"].chunk(0))
        rows = np.flatnonzero(untimed)
        queues = 0 if self._of_copies else store.local_queue(_integers(part, "queue")[rows])
        keys = _keys(queues, _integers(part, "index")[rows])
        found, picks = _look_up(self._keys, keys)
        self._note_gaps(number, keys[~found])
        if not len(picks):
            return None
        rows, columns = rows[found], []
        untimed[rows] = False
        for name, times in self._times.items():
            values = _integers(part, name).copy()
            values[rows] = times[picks]
            columns.append(arrays.numbers(values, pa.int64(), ~untimed))
        return pa.Table.from_arrays(columns, list(self._times))

    def _note_gaps(self, number: int, keys: Keys) -> None:
        keys = np.sort(keys, kind="stable")
        queues = keys >> _INDEX_BITS
        firsts = keys[np.diff(queues, prepend=queues[:1] - 1) != 0]
        gaps = np.empty(len(firsts), _GAP)
        gaps["part"], gaps["first"] = number, firsts
        gaps["last"] = keys[np.diff(queues, append=queues[-1:] + 1) != 0]
        self._gaps = np.concatenate([self._gaps[self._gaps["part"] != number], gaps])


def _keys(queues: NDArray[Any] | int, indices: NDArray[Any]) -> Keys:
    low = indices.astype(np.int64) & (1 << _INDEX_BITS) - 1
    return np.asarray(queues, np.int64) << _INDEX_BITS | low


def _look_up(known: Keys, keys: Keys) -> tuple[arrays.Mask, NDArray[np.intp]]:
    """Return which `keys` are among the sorted `known`, and where those are."""
    places = known.searchsorted(keys)
    found = places < len(known)
    found[found] = known[places[found]] == keys[found]
    return found, places[found]


def _integers(part: pa.Table, name: str) -> NDArray[np.int64]:
    return arrays.values_of(part[name].chunk(0), np.int64)
