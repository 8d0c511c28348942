"""How long something was busy, with overlaps counted once."""

import numpy as np

from rocproxy.analysis.statistics import Integers


class BusyTime:
    """The union of intervals that come in any order. It keeps only those that can still grow."""

    def __init__(self) -> None:
        self._starts: Integers = np.empty(0, np.int64)  # disjoint and rising
        self._ends: Integers = np.empty(0, np.int64)
        self._retired, self._retired_until = 0, np.iinfo(np.int64).min
        self._span: tuple[int, int] | None = None

    def add(self, starts: Integers, ends: Integers, horizon: int) -> None:
        """Take one or more intervals. None that comes later may start before `horizon`."""
        # A live trace can gain a time after the horizons were taken. Never count a moment twice.
        starts, ends = starts.clip(self._retired_until), ends.clip(self._retired_until)
        # Sorted apart: a gap lies wherever as many intervals have ended as have started.
        starts = np.sort(np.concatenate([self._starts, starts]), kind="stable")
        ends = np.sort(np.concatenate([self._ends, ends]), kind="stable")
        first, last = self._span or (int(starts[0]), int(ends[-1]))
        self._span = min(first, int(starts[0])), max(last, int(ends[-1]))
        gaps = starts[1:] > ends[:-1]
        starts, ends = starts[np.r_[True, gaps]], ends[np.r_[gaps, True]]
        over = ends.searchsorted(horizon, "right")
        self._retired += int((ends[:over] - starts[:over]).sum())
        self._retired_until = int(ends[:over].max(initial=self._retired_until))
        self._starts, self._ends = starts[over:].copy(), ends[over:].copy()

    @property
    def busy(self) -> int | None:
        """The time that the intervals cover, or None if there are none."""
        return self._span and self._retired + int((self._ends - self._starts).sum())

    @property
    def idle(self) -> int | None:
        """The rest of the time between the first start and the last end."""
        return self._span and self._span[1] - self._span[0] - (self.busy or 0)
