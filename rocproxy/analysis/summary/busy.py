"""How long something was busy, with overlaps counted once."""

from collections.abc import Callable

import numpy as np

from rocproxy.analysis.statistics import Integers
from rocproxy.trace.compute.arrays import Mask


class BusyTime:
    """The union of one or more intervals, which come in any order."""

    def __init__(self, starts: Integers, ends: Integers) -> None:
        self._starts, self._ends = _union(starts, ends)
        self._first, self._last = int(self._starts[0]), int(self._ends[-1])
        self._retired = 0

    def absorb(self, *others: "BusyTime") -> None:
        """Add the intervals of others."""
        if not others:
            return
        both = (self, *others)
        self._starts, self._ends = _union(
            np.concatenate([one._starts for one in both]),
            np.concatenate([one._ends for one in both]),
        )
        self._first, self._last = min(one._first for one in both), max(one._last for one in both)
        self._retired = sum(one._retired for one in both)

    def retire(self, are_settled: Callable[[Integers, Integers], Mask]) -> None:
        """Forget the intervals that no later one can overlap, and keep only their total length."""
        settled = are_settled(self._starts, self._ends)
        busy, kept = self.busy, np.flatnonzero(~settled)
        self._starts, self._ends = self._starts[kept], self._ends[kept]
        self._retired += busy - self.busy

    @property
    def busy(self) -> int:
        """The time that the intervals cover."""
        return self._retired + int((self._ends - self._starts).sum())

    @property
    def idle(self) -> int:
        """The rest of the time between the first start and the last end."""
        return self._last - self._first - self.busy


def _union(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    # Starts and ends are sorted separately. There is a gap wherever as many intervals have ended
    # as have started.
    starts, ends = _sorted(starts), _sorted(ends)
    edges = np.ones(len(starts) + 1, np.bool_)
    edges[1:-1] = starts[1:] > ends[:-1]
    return (starts, ends) if edges.all() else (starts[edges[:-1]], ends[edges[1:]])


def _sorted(times: Integers) -> Integers:
    return np.sort(times, kind="stable") if (times[1:] < times[:-1]).any() else times
