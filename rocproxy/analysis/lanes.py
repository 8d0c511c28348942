"""Spreads intervals over lanes, so that those on one lane never overlap."""

from heapq import heapify, heappop, heappush

import numpy as np

from rocproxy.analysis.statistics import Integers


class Lanes:
    """The lanes of one track. Intervals may come all at once or part by part, in any order.

    Each takes the lowest lane that is free. That needs the fewest lanes possible, unless a part
    starts before an earlier one did. An interval may start at the moment that another ends.
    """

    def __init__(self) -> None:
        self._busy_until: Integers = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self._busy_until)

    def place(self, starts: Integers, ends: Integers) -> Integers:
        """Return each interval's lane, from 0. No end may lie before its start."""
        order = np.lexsort((ends, starts))
        starts, ends = starts[order], ends[order]
        earliest = np.iinfo(np.int64).min
        reach = np.maximum.accumulate(np.r_[self._busy_until.max(initial=earliest), ends])
        all_free = starts >= reach[:-1]
        # Most intervals overlap no other. They get lane 0 without the slow loop.
        crowded = ~(all_free & np.r_[all_free[1:], True])
        lanes = np.zeros(len(order), np.int64)
        lanes[crowded] = self._first_fit(starts[crowded].tolist(), ends[crowded].tolist())

        added = max(lanes.max(initial=-1) + 1 - len(self), 0)
        self._busy_until = np.r_[self._busy_until, np.full(added, earliest)]
        np.maximum.at(self._busy_until, lanes, ends)
        placed = np.empty_like(lanes)
        placed[order] = lanes
        return placed

    def _first_fit(self, starts: list[int], ends: list[int]) -> list[int]:
        busy = [(end, lane) for lane, end in enumerate(self._busy_until.tolist())]
        heapify(busy)
        free: list[int] = []
        lanes = []
        for start, end in zip(starts, ends, strict=True):
            while busy and busy[0][0] <= start:
                heappush(free, heappop(busy)[1])
            lane = heappop(free) if free else len(busy)
            heappush(busy, (end, lane))
            lanes.append(lane)
        return lanes
