"""Edit scripts with their repeats folded.

Both sides are merged into one sequence of signed tokens, and that is folded. A step that has the
same change each time is then a repeat like any other.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rocproxy.analysis.diff.align import Budget, Mask, Series, Tokens, align, common_tail

REMOVED, ADDED, KEPT = range(3)

_LONGEST_STEP = 1 << 15
_NEAR = 16  # Unchanged packets further than this from a change need no folding.


@dataclass(frozen=True)
class Run:
    """Tokens that are all REMOVED, ADDED or KEPT, and where the first stands in each side."""

    edit: int
    tokens: Tokens
    at_a: int
    at_b: int


@dataclass(frozen=True)
class Repeat:
    """A `body` that occurs `times` in a row. Positions in it are those of the first time."""

    times: int
    body: "list[Run | Repeat]"
    changed: bool


@dataclass(frozen=True)
class Script:
    """How to turn A into B. If `cut_short`, it is right but longer than it need be."""

    parts: list[Run | Repeat]
    removed: int
    added: int
    cut_short: bool


def edit_script(a: Tokens, b: Tokens, aligning: Budget, folding: Budget) -> Script:
    """Return the folded script from `a` to `b`, which hold numbers from 0."""
    kept_a, kept_b, cut_short = align(a, b, aligning)
    folder = _Folder(_merge(a, kept_a, b, kept_b), folding)
    parts = folder.fold(0, folder.series.size)
    return Script(parts, int((~kept_a).sum()), int((~kept_b).sum()), cut_short or folder.cut_short)


def _merge(a: Tokens, kept_a: Mask, b: Tokens, kept_b: Mask) -> Tokens:
    """Return 3 * token + edit. Between two kept tokens, removals come before additions."""
    edits_a = np.where(kept_a, KEPT, REMOVED)
    places_a = 3 * (kept_a.cumsum() - kept_a) + edits_a
    places_b = 3 * kept_b.cumsum()[~kept_b] + ADDED
    order = np.concatenate([places_a, places_b]).argsort(kind="stable")
    return np.concatenate([3 * a + edits_a, 3 * b[~kept_b] + ADDED]).astype(np.int32)[order]


class _Folder:
    def __init__(self, merged: Tokens, budget: Budget) -> None:
        self.series, self.budget = Series(merged), budget
        self.tokens, self.edits = np.divmod(merged, 3)
        self.changes = np.append(np.flatnonzero(self.edits != KEPT), len(merged))
        self.at_a = np.append(0, np.cumsum(self.edits != ADDED))
        self.at_b = np.append(0, np.cumsum(self.edits != REMOVED))
        self.cut_short = False

    def fold(self, start: int, end: int) -> list[Run | Repeat]:
        parts: list[Run | Repeat] = []
        at = start
        while at < end - 1 and self.budget.steps > 0:
            change = min(self._next_change(at), end)
            period, reach = self._best_repeat(at, end)
            if reach < 2 or at + reach < change - _NEAR:
                # Long strides miss no long repeat, as one that is found is followed backwards.
                at += max(1, (change - at) // 2 if change > at else (at - start) // _NEAR)
                continue
            merged = self.series.tokens
            back = common_tail(merged[start:at], merged[start : at + period])
            first, times = at - back, (reach + back) // period
            changed = self._next_change(first) < first + period
            parts += self._runs(start, first)
            parts.append(Repeat(times, self.fold(first, first + period), changed))
            start = at = first + times * period
            self.budget.steps -= 40
        return parts + self._runs(start, end, unfolded=at < end - 1)

    def _next_change(self, at: int) -> int:
        return int(self.changes[self.changes.searchsorted(at)])

    def _best_repeat(self, at: int, end: int) -> tuple[int, int]:
        """Return the period of the repeat that reaches furthest from `at`, and how far that is."""
        series, best = self.series, (1, 0)
        longest = min(_LONGEST_STEP, (end - at) // 2)
        period = matched = 0
        self.budget.steps -= 10
        while matched < _LONGEST_STEP and best[1] < end - at and self.budget.steps > 0:
            # Only a period that matches more than the last one can be better.
            text, limit = series.text(at, matched + 1), min(end, at + longest + matched + 1)
            if (found := series.find(text, at + period + 1, limit, self.budget)) is None:
                break
            period, matched = found - at, min(series.common(at, series, found), end - found)
            if matched >= period:
                best = period, period + matched
        return best

    def _runs(self, start: int, end: int, unfolded: bool = False) -> list[Run | Repeat]:
        self.cut_short |= unfolded
        edges = (np.flatnonzero(np.diff(self.edits[start:end])) + start + 1).tolist()
        return [
            Run(int(self.edits[at]), self.tokens[at:to], int(self.at_a[at]), int(self.at_b[at]))
            for at, to in pairwise([start, *edges, end])
            if at < to
        ]
