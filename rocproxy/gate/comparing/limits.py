"""Judges one count. docs/gate.md gives the rules in words."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rocproxy.gate import keys
from rocproxy.gate.baseline.model import Expected
from rocproxy.gate.counting.observed import Observed, Seen

IN_FIRST = "in the first step"


class Leeway(NamedTuple):
    """How far a count may be off: by its own tolerance, and by what other counts account for."""

    tolerance: int | str = 0
    down: float = 0
    up: float = 0

    def of(self, limit: int) -> float:
        """Return the tolerance at a limit."""
        if isinstance(self.tolerance, int):
            return self.tolerance
        return limit * float(self.tolerance[:-1]) / 100

    def around(self, low: int, high: int) -> tuple[float, float]:
        """Return wider limits."""
        return low - self.of(low) - self.down, high + self.of(high) + self.up


class Breach(NamedTuple):
    """A limit, the amount that passes it, and in which steps, unless that is the usual one."""

    expected: int
    found: int
    when: str = ""


@dataclass(frozen=True)
class Rules:
    """What judging needs to know of a rank, besides the two counts."""

    recorded: Mapping[str, int] | None
    """By scope, the baseline's steps after the first, and its gaps. Format 1 does not tell."""
    are_same_steps: bool
    """Whether the trace has the very steps that were recorded, if it has as many."""
    set_up: Container[str]

    def breach(
        self, key: str, expected: Expected, found: Observed, leeway: Leeway
    ) -> Breach | None:
        """Return how a count is not as expected, or None if it is."""
        if self.recorded is None:
            return _of_format_1(key, expected, found, leeway)
        recorded = self.recorded[keys.scope_of(key)]
        if not recorded:
            return _of_single(key, expected, found, leeway)
        breach = self.of_later(key, expected, found, leeway)
        if breach or not self.gates_first(key):
            return breach
        ends = expected.least, expected.most, *(expected.first or ())
        return _outside(min(ends), max(ends), found.first[::-1], leeway, IN_FIRST)

    def gates_first(self, key: str) -> bool:
        """Say whether a key is judged in the first step.

        Whether that has to load code, allocate or start a queue depends on the start-up before it.
        """
        return not (keys.scope_of(key) or keys.is_runtimes(key) or key in self.set_up)

    def of_later(
        self, key: str, expected: Expected, found: Observed, leeway: Leeway
    ) -> Breach | None:
        """Judge the steps after the first."""
        if not found.later or self.recorded is None:
            return None
        if keys.is_barrier(key):
            return _outside(expected.low, expected.high, [found.quartile], leeway)
        recorded, noun = self.recorded[keys.scope_of(key)], _noun(key)
        strays = found.outside(*leeway.around(expected.least, expected.most))
        if keys.is_size(key) and _wanders(expected):
            # A size that grows with each step goes on growing past the recorded ones.
            strays = [one for one in strays if one.earliest <= recorded]
        if strays:
            return _naming(expected.low, expected.high, strays, found, noun)
        if expected.departs is None:
            return _outside(expected.low, expected.high, [found.quartile], leeway)
        return self._of_departures(key, expected, found, leeway, recorded)

    def _of_departures(
        self, key: str, expected: Expected, found: Observed, leeway: Leeway, recorded: int
    ) -> Breach | None:
        """Judge how often the later steps are not as usual, and what they add up to."""
        noun, before = _noun(key), max(expected.departs or (0,))
        departures = found.outside(*leeway.around(expected.low, expected.high))
        is_aligned = self.are_same_steps and found.steps == recorded
        fewest, most = _departures(expected, recorded, found.steps, is_aligned)
        if _wanders(expected) and not is_aligned:
            if keys.is_size(key) or 2 * before > recorded:
                return None  # These follow the data, and so they have no share to keep.
            # Work of several periods can be off by one round of each.
            fewest, most = 0, 2 * most
        count = sum(one.steps for one in departures)
        share = f"in {count:,} of {found.steps:,} {noun}, not {before:,} of {recorded:,}"
        if count > most:
            breach = _naming(expected.low, expected.high, departures, found, noun)
            return breach._replace(when=share) if breach.when else breach
        if count < fewest and not _can_hide(leeway, expected):
            return Breach(_unusual(expected), found.usual, f"as steps differ {share}")
        total = _total(expected, recorded)
        if is_aligned and not any(leeway) and total is not None and total != found.total:
            return Breach(total, found.total, f"over {recorded:,} {noun}")
        return None


def _noun(key: str) -> str:
    return "gaps between steps" if keys.scope_of(key) else "steps"


def _wanders(expected: Expected) -> bool:
    """Say whether a count has many amounts."""
    return expected.total is not None or expected.low != expected.high


def _unusual(expected: Expected) -> int:
    return expected.most if expected.most > expected.high else expected.least


def _can_hide(leeway: Leeway, expected: Expected) -> bool:
    """Say whether a leeway can make a step that departs look like a usual one."""
    if not any(leeway):
        return False
    fewest, most = expected.departs or (0, 0)
    has_both_ends = expected.least < expected.low and expected.high < expected.most
    if _wanders(expected) or fewest != most or has_both_ends:
        return True  # The amounts between the ends are unknown.
    lowest, highest = leeway.around(expected.low, expected.high)
    least, greatest = leeway.around(_unusual(expected), _unusual(expected))
    return least <= highest and lowest <= greatest


def _departures(expected: Expected, recorded: int, steps: int, is_aligned: bool) -> tuple[int, int]:
    """Return how few and how many of so many steps may depart from the usual."""
    fewest, most = expected.departs or (0, steps)
    if is_aligned or not most:
        return fewest, most
    # The recorded steps can hold one round of periodic work more or less than its share. The work
    # of a warm-up, or of a schedule that follows the number of steps, has no fixed share at all.
    periodic = math.ceil((most + 1) * steps / recorded)
    share = (fewest - expected.early - 1) * steps // recorded
    return min(fewest, share), max(periodic, min(most, periodic + expected.early))


def _total(expected: Expected, recorded: int) -> int | None:
    """Return the sum over the recorded steps, if it is known."""
    fewest, most = expected.departs or (0, recorded)
    others = {expected.least, expected.most} - {expected.low}
    if expected.total is not None or expected.low != expected.high or fewest != most:
        return expected.total
    return expected.low * (recorded - most) + sum(others) * most if len(others) < 2 else None


def _naming(low: int, high: int, amounts: Sequence[Seen], found: Observed, noun: str) -> Breach:
    """Describe amounts that are wrong by the most common, and say in how many steps they are."""
    common = max(amounts, key=lambda one: (one.steps, one.amount))
    count = sum(one.steps for one in amounts)
    is_usual = common.amount == found.usual and 4 * count >= 3 * found.steps
    when = "" if is_usual else f"in {count:,} of {found.steps:,} {noun}"
    return Breach(min(max(common.amount, low), high), common.amount, when)


def _of_single(key: str, expected: Expected, found: Observed, leeway: Leeway) -> Breach | None:
    """Judge by a baseline of one step, or of the whole run. Further steps may only have less."""
    if keys.scope_of(key):
        return None
    breach = _outside(expected.least, expected.most, found.first[::-1], leeway)
    if breach or not found.later or keys.is_runtimes(key):
        return breach
    return _outside(0, expected.most, [found.extremes[1]], leeway, "in later steps")


def _of_format_1(key: str, expected: Expected, found: Observed, leeway: Leeway) -> Breach | None:
    """Judge by a baseline whose least and most include the first step, but leave out fences."""
    if keys.scope_of(key):
        return None
    has_extremes = not keys.is_barrier(key) and keys.group_of(key) != "fences"
    if found.later or not has_extremes:
        breach = _outside(expected.low, expected.high, [found.quartile], leeway)
        if breach or not has_extremes:
            return breach
    ends = found.most, min(found.first[0], found.extremes[0])
    when = "in some steps" if found.later else ""
    return _outside(expected.least, expected.most, ends, leeway, when)


def _outside(
    low: int, high: int, amounts: Sequence[int], leeway: Leeway, when: str = ""
) -> Breach | None:
    lowest, highest = leeway.around(low, high)
    for amount in amounts:
        if not lowest <= amount <= highest:
            return Breach(min(max(amount, low), high), amount, when)
    return None
