"""Edit scripts with their repeats folded.

Both sides are merged into one sequence, in which each token is marked as removed, added or kept.
That sequence is folded, so a step that has the same change each time is a repeat like any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rocproxy.analysis.diff.align import Budget, Mask, Series, Tokens, align, common_tail

REMOVED, ADDED, KEPT = range(3)

_LONGEST_STEP = 1 << 15
_NEAR = 16  # Unchanged packets further than this from a change need no folding.
_BLOCK = 1 << 14  # Work that takes 8 bytes a token is done on this many tokens at a time.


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
    body: "Parts"
    changed: bool


@dataclass(frozen=True)
class _Runs:
    """Runs that follow each other. They are kept as arrays, because there can be millions."""

    edits: Tokens
    lengths: Tokens
    at_a: int
    at_b: int


@dataclass(frozen=True)
class Parts:
    """The runs and repeats of a script, or of a repeat's body. Iterate to get them."""

    _a: Tokens
    _b: Tokens
    _pieces: list[_Runs | Repeat]

    def __iter__(self) -> Iterator[Run | Repeat]:
        for piece in self._pieces:
            if isinstance(piece, Repeat):
                yield piece
                continue
            at_a, at_b = piece.at_a, piece.at_b
            for edit, length in zip(map(int, piece.edits), map(int, piece.lengths), strict=True):
                tokens = self._b[at_b:] if edit == ADDED else self._a[at_a:]
                yield Run(edit, tokens[:length], at_a, at_b)
                if edit != ADDED:
                    at_a += length
                if edit != REMOVED:
                    at_b += length


@dataclass(frozen=True)
class Script:
    """How to turn A into B. If `cut_short`, it is right but longer than it need be."""

    parts: Parts
    removed: int
    added: int
    cut_short: bool


def edit_script(a: Tokens, b: Tokens, aligning: Budget, folding: Budget) -> Script:
    """Return the folded script from `a` to `b`, which hold numbers from 0."""
    kept_a, kept_b, cut_short = align(a, b, aligning)
    folder = _Folder(a, b, _merged_edits(kept_a, kept_b), kept_b, folding)
    parts, kept = folder.fold(0, folder.series.size), int(np.count_nonzero(kept_a))
    return Script(parts, len(a) - kept, len(b) - kept, cut_short or folder.cut_short)


def _merged_edits(kept_a: Mask, kept_b: Mask) -> Tokens:
    """Return the edits of the merged sequence. Between two kept tokens, removals come first."""
    # An added token goes just before the next kept token of A, or else at A's end.
    kept_places = np.flatnonzero(np.append(kept_a, True))
    from_a = np.ones(len(kept_a) + len(kept_b) - (len(kept_places) - 1), np.bool_)
    added = 0
    for start in range(0, len(kept_b), _BLOCK):
        places = start + np.flatnonzero(~kept_b[start : start + _BLOCK])
        added_before = added + np.arange(len(places))
        from_a[kept_places[places - added_before] + added_before] = False
        added += len(places)
    edits = np.full(len(from_a), ADDED, np.int8)
    edits[from_a] = np.where(kept_a, np.int8(KEPT), np.int8(REMOVED))
    return edits


def _merged_tokens(a: Tokens, b: Tokens, edits: Tokens, kept_b: Mask) -> Tokens:
    """Return 3 * token + edit for each place of the merged sequence."""
    merged = np.empty(len(edits), np.int32)
    merged[edits != ADDED] = a
    merged[edits == ADDED] = b[~kept_b]
    merged *= 3
    merged += edits
    return merged


class _Folder:
    def __init__(self, a: Tokens, b: Tokens, edits: Tokens, kept_b: Mask, budget: Budget) -> None:
        self.a, self.b, self.edits, self.budget = a, b, edits, budget
        self.series = Series(_merged_tokens(a, b, edits, kept_b))
        self.is_changed = (edits != KEPT).tobytes()
        self.cut_short = False
        # A place in the merged sequence, and where that is in each side.
        self._at = self._at_a = self._at_b = 0

    def fold(self, start: int, end: int) -> Parts:
        pieces: list[_Runs | Repeat] = []
        at = start
        while at < end - 1 and self.budget.steps > 0:
            change = self._next_change(at, end)
            period, reach = self._best_repeat(at, end)
            if reach < 2 or at + reach < change - _NEAR:
                # A long stride misses no long repeat, because a repeat is also followed backwards.
                at += max(1, (change - at) // 2 if change > at else (at - start) // _NEAR)
                continue
            merged = self.series.tokens
            back = common_tail(merged[start:at], merged[start : at + period])
            first, times = at - back, (reach + back) // period
            changed = self._next_change(first, first + period) < first + period
            pieces += self._runs(start, first)
            pieces.append(Repeat(times, self.fold(first, first + period), changed))
            start = at = first + times * period
            self.budget.steps -= 40
        self.cut_short |= at < end - 1
        return Parts(self.a, self.b, pieces + self._runs(start, end))

    def _next_change(self, at: int, end: int) -> int:
        """Return the first place from `at` on that is not KEPT, or else `end`."""
        found = self.is_changed.find(1, at, end)
        return end if found < 0 else found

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

    def _runs(self, start: int, end: int) -> list[_Runs]:
        """Return the runs from `start` to `end`. Calls must go from left to right."""
        if start >= end:
            return []
        passed = self.edits[self._at : start]
        self._at = start
        self._at_a += int(np.count_nonzero(passed != ADDED))
        self._at_b += int(np.count_nonzero(passed != REMOVED))
        edits = self.edits[start:end]
        edges = np.flatnonzero(np.concatenate([[True], edits[1:] != edits[:-1], [True]]))
        edges = edges.astype(np.min_scalar_type(len(edits)))
        return [_Runs(edits[edges[:-1]], np.diff(edges), self._at_a, self._at_b)]
