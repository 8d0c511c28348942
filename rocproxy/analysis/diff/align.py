"""Aligns two sequences of integers with a bounded amount of work.

Myers's search looks a few edits ahead. A longer change is crossed by finding common text beyond
it. Once both sides repeat, the last alignment is copied. The result is always valid, but not
always the shortest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
_Match = tuple[int, int, int]  # position in A, position in B, length

_DEPTH = 48  # edits to look ahead
_CONVINCING = 64  # A match this long ends the search.
_ANCHOR = 4  # tokens in a sample that is looked for on the other side
_TOKENS_PER_STEP = 64  # scanned by native code in the time of one step in Python


@dataclass
class Budget:
    """The steps of work that are left. Unlike a time limit, this gives repeatable results."""

    steps: int = 1_500_000  # A step takes about a microsecond.


class Series:
    """A sequence, with quick comparison and search."""

    def __init__(self, tokens: Tokens) -> None:
        self.size = len(tokens)
        self._raw = tokens.astype(np.int32, copy=False).tobytes()
        self.tokens = np.frombuffer(self._raw, np.int32)
        self._items = memoryview(self._raw).cast("i")

    def text(self, start: int, length: int) -> bytes:
        """Return some tokens as bytes."""
        return self._raw[4 * start : 4 * (start + length)]

    def common(self, at: int, other: "Series", other_at: int) -> int:
        """Return how many tokens agree from these two positions on."""
        most = min(self.size - at, other.size - other_at)
        done = 0
        while done < most and done < 12:
            if self._items[at + done] != other._items[other_at + done]:
                return done
            done += 1
        while done < most:
            end = min(most, done * 16)
            mine, theirs = self.tokens[at:], other.tokens[other_at:]
            unequal = mine[done:end] != theirs[done:end]
            if unequal[first := int(unequal.argmax())]:
                return done + first
            done = end
        return done

    def find(self, text: bytes, start: int, end: int, budget: Budget) -> int | None:
        """Return where `text` first lies within the tokens from `start` to `end`."""
        at = self._raw.find(text, 4 * start, 4 * end)
        while at > 0 and at % 4:
            budget.steps -= 1
            at = self._raw.find(text, at + 1, 4 * end)
        reached = at // 4 if at >= 0 else min(end, self.size)
        budget.steps -= 4 + (reached - start + len(text)) // _TOKENS_PER_STEP
        return at // 4 if at >= 0 else None


def common_tail(a: Tokens, b: Tokens) -> int:
    """Return how many tokens agree at the ends."""
    return common_head(a[::-1], b[::-1])


def common_head(a: Tokens, b: Tokens) -> int:
    """Return how many tokens agree at the starts."""
    most = min(len(a), len(b))
    unequal = a[:most] != b[:most]
    return int(unequal.argmax()) if unequal.any() else most


def _share_a_token(a: Tokens, b: Tokens) -> bool:
    if min(len(a), len(b)) == 0:
        return False
    # np.isin would take several times the memory of the tokens.
    is_in_a = np.zeros(max(int(a.max()), int(b.max())) + 1, np.bool_)
    is_in_a[a] = True
    return bool(is_in_a[b].any())


def align(a: Tokens, b: Tokens, budget: Budget) -> tuple[Mask, Mask, bool]:
    """Return which tokens of each side are kept, and whether the search was cut short."""
    return _Aligner(Series(a), Series(b), budget).run()


class _Aligner:
    def __init__(self, a: Series, b: Series, budget: Budget) -> None:
        self.a, self.b, self.budget = a, b, budget
        self.kept_a, self.kept_b = np.zeros(a.size, bool), np.zeros(b.size, bool)
        self.i = self.j = 0
        self.seen: dict[tuple[bytes, bytes], tuple[int, int]] = {}

    def run(self) -> tuple[Mask, Mask, bool]:
        a, b = self.a, self.b
        self._keep(0, 0, a.common(0, b, 0))
        while self.i < a.size and self.j < b.size and self.budget.steps > 0:
            self._copy_repeats()
            if not (matches := self._next_matches()):
                break
            for match in matches:
                self._keep(*match)
        rest_a, rest_b = a.tokens[self.i :], b.tokens[self.j :]
        tail = common_tail(rest_a, rest_b)
        self._keep(a.size - tail, b.size - tail, tail)
        missed = _share_a_token(rest_a[: len(rest_a) - tail], rest_b[: len(rest_b) - tail])
        return self.kept_a, self.kept_b, missed

    def _keep(self, i: int, j: int, length: int) -> None:
        self.i, self.j = i + length, j + length
        self.kept_a[i : self.i] = self.kept_b[j : self.j] = True
        self.budget.steps -= 2

    def _copy_repeats(self) -> None:
        """If both sides looked like this before, do the same again for as long as they repeat."""
        a, b, i, j = self.a, self.b, self.i, self.j
        view = a.text(i, _CONVINCING), b.text(j, _CONVINCING)
        last_i, last_j = self.seen.get(view, (i, j))
        self.seen[view] = i, j
        self.budget.steps -= 10
        if last_i == i:
            return
        reach_a, reach_b = a.common(last_i, a, i), b.common(last_j, b, j)
        self.budget.steps -= 20 + (reach_a + reach_b) // (16 * _TOKENS_PER_STEP)
        # The last repeat is left to the search, which sees what follows it.
        times = min(reach_a // (i - last_i), reach_b // (j - last_j)) - 1
        if times > 0:
            self.i, self.j = i + times * (i - last_i), j + times * (j - last_j)
            self.kept_a[i : self.i] = np.tile(self.kept_a[last_i:i], times)
            self.kept_b[j : self.j] = np.tile(self.kept_b[last_j:j], times)

    def _next_matches(self) -> list[_Match]:
        matches, sure = self._search()
        if sure:
            return matches
        if sum(length for *_, length in matches) < _DEPTH // 8 and (far := self._far_match()):
            return [far]
        # The search saw little of what follows the second half of the path, so that is redone.
        return matches[: (len(matches) + 1) // 2]

    def _search(self) -> tuple[list[_Match], bool]:
        """Return the matches on the path that gets furthest, and whether to trust all of them."""
        a, b = self.a, self.b
        front: dict[int, tuple[int, tuple[_Match, ...]]] = {self.j - self.i: (self.i, ())}
        for _ in range(_DEPTH):
            moves: dict[int, tuple[int, tuple[_Match, ...]]] = {}
            for shift, (i, path) in front.items():
                for to, at in ((shift - 1, i + 1), (shift + 1, i)):
                    if at <= a.size and at + to <= b.size and at > moves.get(to, (-1,))[0]:
                        moves[to] = at, path
            self.budget.steps -= 2 * len(moves)
            front, sure = {}, []
            for shift, (i, path) in moves.items():
                if length := a.common(i, b, i + shift):
                    self.budget.steps -= min(length, 20) // 2
                    path = (*path, (i, i + shift, length))
                front[shift] = i + length, path
                if length >= _CONVINCING or (i + length == a.size == b.size - shift):
                    sure.append((2 * (i + length) + shift, path))
            if sure:
                return list(max(sure)[1]), True
        return list(max((2 * i + shift, path) for shift, (i, path) in front.items())[1]), False

    def _far_match(self) -> _Match | None:
        """Find the nearest common text, by samples from each side at doubling distances."""
        a, b, i, j = self.a, self.b, self.i, self.j
        best, cost, skip = None, a.size + b.size, 0
        while skip < cost:
            for one, at, other, start in ((a, i + skip, b, j), (b, j + skip, a, i)):
                if at + _ANCHOR > one.size:
                    continue
                end = start + cost - skip + _ANCHOR - 1
                if (found := other.find(one.text(at, _ANCHOR), start, end, self.budget)) is None:
                    continue
                best, cost = (at, found) if one is a else (found, at), skip + found - start
            skip = 2 * skip or _ANCHOR
        if best is None:
            return None
        back = common_tail(a.tokens[i : best[0]], b.tokens[j : best[1]])
        return best[0] - back, best[1] - back, back + a.common(best[0], b, best[1])
