"""Finds the cycles that repeat back to back in a sequence of numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Sequence = NDArray[np.int32]

_LEAST_REPEATS = 3
_SHORTEST_RUN = 12
_MOST_SEARCHES = 8
_PROBES = (1 / 4, 1 / 2, 3 / 4)
# An outer loop is the step, even though its inner loop may cover a little more.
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


def cycles(numbers: Sequence) -> Iterator[Cycle]:
    """Yield the main cycle, and then those of the longest stretches that are left."""
    left = [(0, len(numbers))]
    for _ in range(_MOST_SEARCHES):
        left = sorted((one for one in left if one[1] - one[0] >= _SHORTEST_RUN), key=_size)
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


def _main_cycle(numbers: Sequence) -> Cycle | None:
    # As text, for Python's linear-time search. The offset avoids the surrogates.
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


def _lags(numbers: Sequence, text: str, at: int) -> Iterator[int]:
    """Yield the distances at which ever more of what follows `at` comes again."""
    width, lag = 1, 0
    reach = at + len(text) // _LEAST_REPEATS
    while (again := text.find(text[at : at + width], at + lag + 1, reach + width)) >= 0:
        yield (lag := again - at)
        differs = numbers[again:] != numbers[at : len(text) - lag]
        if not differs.any():
            return
        # Doubling bounds the searches, and stays short of a window too long to recur.
        width = max(int(differs.argmax()) + 1, min(2 * width, width + lag))


def _cycle(numbers: Sequence, text: str, length: int) -> Cycle | None:
    """Return the runs of the cycle of that length that has the longest one."""
    if _LEAST_REPEATS * length > len(numbers):
        return None
    same = np.concatenate([[False], numbers[length:] == numbers[:-length], [False]])
    edges = np.flatnonzero(same[1:] != same[:-1])
    starts, ends = edges[::2], edges[1::2] + length
    long = ends - starts >= max(_LEAST_REPEATS * length, _SHORTEST_RUN)
    if not long.any():
        return None
    first = int(starts[(ends - starts).argmax()])
    twice = text[first : first + 2 * length]
    if twice.find(twice[:length], 1) < length:  # itself repeats of a shorter one
        return None
    runs: list[tuple[int, int]] = []
    for start, end in zip(starts[long].tolist(), ends[long].tolist(), strict=True):
        if text[start : start + length] in twice:
            runs.append((max(start, runs[-1][1]) if runs else start, end))
    return Cycle(length, runs)
