"""The stretch of time that each part covers.

The parts of a process can overlap in time, in any order. An aggregate that knows their extents can
tell when no other part will add to an interval, and from then on needs to keep only its sum.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.statistics import Integers
from rocproxy.trace import Trace
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.compute.columns import Columns

_Found = dict[Path | None, tuple[int, int, int]]  # a part's process, start and end
_ALWAYS = -(1 << 62), 1 << 62


@dataclass(frozen=True)
class Spans:
    """The starts and the ends of some extents, sorted separately."""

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
        found = trace.parts(table)
        # The only part of a process overlaps no other, so it need not be read.
        counts = Counter(part.process for part in found)
        sole: _Found = {
            part.path: (part.process, *_ALWAYS)
            for part in found
            if part.process is not None and counts[part.process] == 1
        }
        others = [part for part in found if part.path not in sole]
        self._of_part: _Found = (
            sole | aggregate(trace, table, [_ExtentFinder(first, last)], only=others)[0]
        )
        by_process = defaultdict(list)
        for process, *extent in self._of_part.values():
            by_process[process].append(extent)
        self._of_process = {
            process: Spans(*np.sort(np.array(extents).T)) for process, extents in by_process.items()
        }

    def of(self, part: Columns) -> Spans | None:
        """Return the extent of a part as it was first read, or None if it had only nulls."""
        extent = self._of_part.get(part.path)
        return extent and Spans(np.array(extent[1:2]), np.array(extent[2:]))

    def settled(self, process: int, seen: Spans, starts: Integers, ends: Integers) -> Mask:
        """Say of each interval whether all the parts that overlap it were `seen`."""
        everywhere = self._of_process[process].touching(starts, ends)
        return np.equal(everywhere, seen.touching(starts, ends))

    def settled_disjoint(self, process: int, seen: Spans, starts: Integers, ends: Integers) -> Mask:
        """Do what `settled` does, but faster, for many intervals that are sorted and disjoint."""
        steps = np.zeros(len(starts) + 1, np.int32)
        for spans, sign in ((self._of_process[process], 1), (seen, -1)):
            np.add.at(steps, ends.searchsorted(spans.starts), np.int32(sign))
            np.add.at(steps, starts.searchsorted(spans.ends, "right"), np.int32(-sign))
        return ~steps[:-1].cumsum(dtype=np.int32).astype(np.bool_)


@dataclass(frozen=True)
class _ExtentFinder:
    first: str
    last: str

    @property
    def columns(self) -> list[str]:
        return ["process", self.first, self.last]

    def empty(self) -> _Found:
        return {}

    def of_part(self, part: Columns) -> _Found:
        start = int(part.numbers(self.first, _ALWAYS[1]).min())
        end = int(part.numbers(self.last, _ALWAYS[0]).max())
        is_known = start != _ALWAYS[1] and end != _ALWAYS[0]
        return {part.path: (part.process, start, end)} if is_known else {}

    def merge(self, earlier: _Found, later: _Found) -> _Found:
        earlier |= later
        return earlier
