"""Finds the cycles that repeat back to back in a sequence of numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int32]

_LEAST_REPEATS = 3
SHORTEST_RUN = 12
_MOST_SEARCHES = 8
_PROBES = (1 / 4, 1 / 2, 3 / 4)
# An outer loop is preferred to its inner loop if it covers at least this share of what that covers.
_OUTER_SHARE = 0.7


@dataclass(frozen=True)
class Cycle:
    """A cycle's length, and the start and end of each run of it. A run may end in mid-cycle."""

    length: int
    runs: list[tuple[int, int]]

    @property
    def covered(self) -> int:
        """How many numbers lie in its runs."""
        return sum(end - start for start, end in self.runs)


def cycles(numbers: Numbers) -> Iterator[Cycle]:
    """Yield the main cycle, and then those of the longest stretches that are left."""
    left = [(0, len(numbers))]
    for _ in range(_MOST_SEARCHES):
        left = sorted((one for one in left if one[1] - one[0] >= SHORTEST_RUN), key=_size)
        if not left:
            return
        low, high = left.pop()
        if cycle := _main_cycle(numbers[low:high]):
            runs = [(low + start, low + end) for start, end in cycle.runs]
            yield Cycle(cycle.length, runs)
            edges = [low, *(edge for run in runs for edge in run), high]
            left += zip(edges[::2], edges[1::2], strict=True)


def _size(stretch: tuple[int, int]) -> int:
    return stretch[1] - stretch[0]


def _main_cycle(numbers: Numbers) -> Cycle | None:
    # The numbers become characters, because str.find searches in linear time. The offset keeps
    # them clear of the surrogates.
    text = (numbers + 0x10000).astype("<u4").tobytes().decode("utf-32-le")
    tried: dict[int, Cycle | None] = {}
    for at in _PROBES:
        for lag in {*_lags(numbers, text, int(at * len(text)))} - tried.keys():
            cycle = tried[lag] = _cycle(numbers, text, lag)
            if cycle and cycle.runs == [(0, len(text))]:
                return cycle
    found = [cycle for _, cycle in sorted(tried.items(), reverse=True) if cycle]
    most = max((cycle.covered for cycle in found), default=0)
    return next((one for one in found if one.covered >= _OUTER_SHARE * most), None)


def _lags(numbers: Numbers, text: str, at: int) -> Iterator[int]:
    """Yield candidate cycle lengths: the distances at which ever longer text at `at` recurs."""
    width, lag = 1, 0
    reach = at + len(text) // _LEAST_REPEATS
    while (again := text.find(text[at : at + width], at + lag + 1, reach + width)) >= 0:
        yield (lag := again - at)
        differs = numbers[again:] != numbers[at : len(text) - lag]
        if not differs.any():
            return
        # Doubling the width keeps the searches few. Growing by at most `lag` keeps the text short
        # enough to recur.
        width = max(int(differs.argmax()) + 1, min(2 * width, width + lag))


def _cycle(numbers: Numbers, text: str, length: int) -> Cycle | None:
    """Of the cycles with that length, return the one that has the longest run."""
    if _LEAST_REPEATS * length > len(numbers):
        return None
    same = np.concatenate([[False], numbers[length:] == numbers[:-length], [False]])
    edges = np.flatnonzero(same[1:] != same[:-1])
    starts, ends = edges[::2], edges[1::2] + length
    long = ends - starts >= max(_LEAST_REPEATS * length, SHORTEST_RUN)
    if not long.any():
        return None
    first = int(starts[(ends - starts).argmax()])
    twice = text[first : first + 2 * length]
    if twice.find(twice[:length], 1) < length:  # it only repeats a shorter cycle
        return None
    runs: list[tuple[int, int]] = []
    for start, end in zip(starts[long].tolist(), ends[long].tolist(), strict=True):
        if text[start : start + length] in twice:
            runs.append((max(start, runs[-1][1]) if runs else start, end))
    return Cycle(length, runs)
