"""Puts GPU times into `start` and `end` of the rows that they belong to.

No row waits for its time. A time that comes in the same flush as its row is written with it; for a
later one, the row's part is written again. Doing so twice changes nothing, so it needs no
checkpoint of its own: the spool keeps a time until the flush that placed it is committed.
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
        self._gaps = np.empty(0, _GAP)
        # The last part of the previous flush, which most late times want, and those of this one.
        self._recent: dict[int, pa.Table] = {}
        self.expect(np.empty(0, TIME_RECORD))
        for number in range(position.full_parts + bool(position.tail_rows)):
            if (part := self._load(number)) is not None:
                self._fill(number, part)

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
            part = self._load(number)
            if part is not None and (filled := self._fill(number, part)) is not part:
                self._replace(number, filled)
                if number in self._recent:
                    self._recent[number] = filled
        self._recent = dict(list(self._recent.items())[-1:])

    def _completed(self, part: pa.Table) -> pa.Table:
        number = self.position.full_parts
        self._recent[number] = self._fill(number, part)
        return self._recent[number]

    def _load(self, number: int) -> pa.Table | None:
        if number in self._recent:
            return self._recent[number]
        try:
            return self._read(number)
        except TraceError:
            return None  # The reader reports a damaged part, and the others must still be written.

    def _fill(self, number: int, part: pa.Table) -> pa.Table:
        """Return a part with the expected times in it, or `part` itself if none is new."""
        untimed = ~arrays.valid_of(part["end"].chunk(0))
        rows = np.flatnonzero(untimed)
        queues = 0 if self._of_copies else store.local_queue(_integers(part, "queue")[rows])
        keys = _keys(queues, _integers(part, "index")[rows])
        found, picks = _look_up(self._keys, keys)
        self._note_gaps(number, keys[~found])
        if not len(picks):
            return part
        rows = rows[found]
        untimed[rows] = False
        for name, times in self._times.items():
            values, at = _integers(part, name).copy(), part.schema.get_field_index(name)
            values[rows] = times[picks]
            part = part.set_column(at, part.field(at), arrays.numbers(values, pa.int64(), ~untimed))
        return part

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
