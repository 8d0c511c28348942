"""The stretch of time that each part covers.

Parts of a process overlap in time, and in no fixed order. An aggregate that knows their extents can
tell when no other part will add to an interval, and keep just its sum from then on.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.statistics import Integers
from rocproxy.trace import Trace
from rocproxy.trace.arrays import Mask

COLUMNS = ("process", "time")
"""What `Extents.of` needs of a part."""

_Name = tuple[int, ...]
_Found = list[tuple[_Name, int, int]]


@dataclass(frozen=True)
class Spans:
    """The starts and the ends of some extents, each sorted apart."""

    starts: Integers
    ends: Integers

    def __add__(self, other: "Spans") -> "Spans":
        return Spans(
            np.sort(np.concatenate([self.starts, other.starts]), kind="stable"),
            np.sort(np.concatenate([self.ends, other.ends]), kind="stable"),
        )

    def touching(self, starts: Integers, ends: Integers) -> Integers:
        """Return how many of the extents share a moment with each interval."""
        return self.starts.searchsorted(ends, "right") - self.ends.searchsorted(starts)


class Extents:
    """Reads two columns of a table, to find each part's least `first` and greatest `last`."""

    def __init__(self, trace: Trace, table: str, first: str, last: str) -> None:
        [found] = aggregate(trace, table, [_Finder(first, last)])
        self._of_part: dict[_Name, tuple[int, int]] = {}
        for name, start, end in found:  # Parts that look alike share the extent of them all.
            known = self._of_part.get(name, (start, end))
            self._of_part[name] = min(start, known[0]), max(end, known[1])
        by_process = defaultdict(list)
        for name, *_ in found:
            by_process[name[0]].append(self._of_part[name])
        self._of_process = {
            process: Spans(*np.sort(np.array(extents).T)) for process, extents in by_process.items()
        }

    def of(self, part: pd.DataFrame) -> Spans | None:
        """Return the extent of a part as it was read then, or None if it had only nulls."""
        extent = self._of_part.get(_name(part))
        return extent and Spans(np.array(extent[:1]), np.array(extent[1:]))

    def settled(self, process: int, seen: Spans, starts: Integers, ends: Integers) -> Mask:
        """Return which intervals touch no part of the process but those that were `seen`."""
        everywhere = self._of_process[process].touching(starts, ends)
        return np.equal(everywhere, seen.touching(starts, ends))

    def settled_disjoint(self, process: int, seen: Spans, starts: Integers, ends: Integers) -> Mask:
        """Do the same for many disjoint, rising intervals, by placing the extents among them."""
        steps = np.zeros(len(starts) + 1, np.int32)
        for spans, sign in ((self._of_process[process], 1), (seen, -1)):
            np.add.at(steps, ends.searchsorted(spans.starts), np.int32(sign))
            np.add.at(steps, starts.searchsorted(spans.ends, "right"), np.int32(-sign))
        return ~steps[:-1].cumsum(dtype=np.int32).astype(np.bool_)


@dataclass(frozen=True)
class _Finder:
    first: str
    last: str

    @property
    def columns(self) -> list[str]:
        return [*COLUMNS, self.first, self.last]

    def empty(self) -> _Found:
        return []

    def of_part(self, part: pd.DataFrame) -> _Found:
        start, end = part[self.first].min(), part[self.last].max()
        return [] if pd.isna(start) or pd.isna(end) else [(_name(part), int(start), int(end))]

    def merge(self, earlier: _Found, later: _Found) -> _Found:
        earlier += later
        return earlier


def _name(part: pd.DataFrame) -> _Name:
    times = part["time"].array
    return int(part["process"].array[0]), len(part), int(times[0]), int(times[-1])
