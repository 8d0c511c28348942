"""What the counts that may move account for in those that follow from them."""

from collections import defaultdict
from typing import NamedTuple

from rocproxy.analysis.counts import SIZE_GROUPS, split
from rocproxy.gate import keys
from rocproxy.gate.baseline.model import Expected
from rocproxy.gate.comparing.limits import Leeway
from rocproxy.gate.counting.observed import Observed

# The most barriers and kernels that HIP usually sends for one call.
_PACKETS_OF_A_CALL = 4
_COUNT_OF_SIZE = {size: count for count, size in SIZE_GROUPS.items()}


class Move(NamedTuple):
    """By how much a count can be below and above what was recorded, in any one step."""

    down: float = 0
    up: float = 0

    def plus(self, other: "Move") -> "Move":
        """Return what both can add up to."""
        return Move(self.down + other.down, self.up + other.up)


def move_of(expected: Expected, found: Observed, tolerance: Leeway | None) -> Move:
    """Return the move of a count that holds. Without a `tolerance`, only a ceiling limits it."""
    low, high = expected.first or (expected.low, expected.high)
    down = max(0, expected.most - found.extremes[0])
    up = max(0, found.extremes[1] - expected.least, found.first[1] - low if expected.first else 0)
    if expected.first:
        down = max(down, high - found.first[0])
    if tolerance is None:
        return Move(down, up)
    reach = tolerance.of(max(expected.most, high)) + expected.high - expected.low
    return Move(min(down, reach), min(up, reach))


def stage_of(key: str) -> int:
    """Return a number that is higher for a key than for any that it follows from."""
    group = keys.group_of(key)
    if keys.is_runtimes(key):
        return 2 + ("pieces", "kernels", "kinds", "fences").index(group)
    return int(source_of(key) is not None or keys.is_transfer_call(key))


def source_of(key: str) -> str | None:
    """Return the one key that counts the rows of which `key` tells more, if there is one."""
    scope, (group, name) = keys.scope_of(key), split(keys.unscoped(key))
    if group in keys.SHAPES or group in keys.WORK:
        return f"{scope}kernels.{name}"
    if key == scope + keys.FILLED:
        return scope + keys.FILLS
    if group in _COUNT_OF_SIZE or group == "pageable":
        return f"{scope}{_COUNT_OF_SIZE.get(group, 'copies')}.{name}"
    if group == "fences":
        return f"{scope}kinds.{name.partition(' ')[0]}"
    return None


def is_of_dispatches(key: str) -> bool:
    """Say whether a key counts dispatches of any kernel."""
    return keys.unscoped(key).startswith(("kinds.dispatch", "fences.dispatch"))


class Allowances:
    """The moves of one rank. Note them by `stage_of`, before asking about a later stage."""

    def __init__(self, has_calls: bool) -> None:
        self._has_calls = has_calls
        self._moves: dict[str, Move] = {}
        # Each of these is by scope.
        self._launches: defaultdict[str, Move] = defaultdict(Move)
        self._transfers: defaultdict[str, Move] = defaultdict(Move)
        self._packets: defaultdict[str, float] = defaultdict(float)

    def note(self, key: str, move: Move, rows: float) -> None:
        """Note an allowed move. `rows` are the calls whose packets it can change."""
        scope, group = keys.scope_of(key), keys.group_of(key)
        self._moves[key] = move
        if group == "kernels":
            self._launches[scope] = self._launches[scope].plus(move)
        if group in ("copies", "fills"):
            self._transfers[scope] = self._transfers[scope].plus(move)
        if keys.is_of_calls(key) and any(move):
            self.note_calls(scope, rows)

    def note_calls(self, scope: str, calls: float) -> None:
        """Note that the packets of so many calls may differ."""
        if self._has_calls:
            self._packets[scope] += _PACKETS_OF_A_CALL * calls

    def accounted(self, key: str, expected: Expected, found: Observed) -> Move:
        """Return how far the moves so far can have taken a count."""
        scope = keys.scope_of(key)
        move = self._moves.get(source_of(key) or "", Move())
        if keys.is_size(key):
            # One more is no larger than those that there were, and one less may have been them all.
            before = expected.greatest
            return Move(move.down * before, move.up * min(found.largest, before or found.largest))
        if is_of_dispatches(key):
            move = move.plus(self._launches[scope])
        if keys.is_transfer_call(key):
            move = move.plus(self._transfers[scope])
        if keys.is_runtimes(key):
            move = move.plus(Move(self._packets[scope], self._packets[scope]))
        return move
