"""Turns a process's ticks into nanoseconds."""

from array import array
from bisect import bisect_left, bisect_right
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SLOPE_ANCHORS = 8


class Clock:
    """A piecewise-linear function through the anchors, which never falls.

    It only grows at its end, so a tick that it covers keeps its time in every table.
    """

    def __init__(self) -> None:
        self._ticks = array("Q")
        self._times = array("q")
        self._anchors: deque[tuple[int, int]] = deque(maxlen=_SLOPE_ANCHORS)

    def add_anchor(self, ticks: int, time: int) -> None:
        """Take a reading of both clocks."""
        self._anchors.append((ticks, time))
        self.add_knot(ticks, time)

    def add_knot(self, ticks: int, time: int) -> None:
        """Extend the function to a point. What it covers already stays as it is."""
        if not self._ticks or ticks > self._ticks[-1]:
            self._times.append(max(time, self._times[-1]) if self._times else time)
            self._ticks.append(ticks)

    def extrapolate(self, ticks: int) -> int | None:
        """Return the extrapolated time of `ticks` if it lies beyond the last knot, or else None."""
        if not self._anchors or ticks <= self._ticks[-1]:
            return None
        (first_ticks, first_time), (last_ticks, last_time) = self._anchors[0], self._anchors[-1]
        elapsed = (
            (ticks - last_ticks) * (last_time - first_time) // max(last_ticks - first_ticks, 1)
        )
        return min(last_time + max(elapsed, 0), (1 << 63) - 1)

    def times(self, ticks: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Convert ticks. Those outside the function get the time of its nearest end."""
        if not self._ticks:
            return np.zeros(len(ticks), np.int64)
        first = max(bisect_right(self._ticks, int(ticks.min())) - 1, 0)
        knots = slice(first, bisect_left(self._ticks, int(ticks.max())) + 1)
        # From the first knot, because a float does not hold the nanoseconds of a long uptime.
        tick_zero, time_zero = np.uint64(self._ticks[0]), self._times[0]

        def since_zero(values: Any) -> NDArray[np.int64]:
            since: NDArray[np.uint64] = np.asarray(values) - tick_zero
            return since.view(np.int64)

        knot_times = np.asarray(self._times[knots]) - time_zero
        times = np.interp(since_zero(ticks), since_zero(self._ticks[knots]), knot_times)
        return np.asarray(times, np.int64) + time_zero

    def each(self, ticks: list[int]) -> list[int]:
        """Convert a list of ticks, as `times` does."""
        return self.times(np.array(ticks, np.uint64)).tolist() if ticks else []
