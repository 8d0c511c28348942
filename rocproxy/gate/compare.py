"""Compares counts with a section, using the file's tolerances and ceilings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from rocproxy.analysis.counts import SIZE_GROUPS, split
from rocproxy.gate import keys
from rocproxy.gate.baseline import Baseline, Expected, Section
from rocproxy.gate.counting.counts import Observed, TraceCounts
from rocproxy.gate.verdict import Change

OVER_CEILING = "over the ceiling"

# Changes are listed with the most specific groups first.
GROUP_ORDER = ("kernels", *SIZE_GROUPS, "kinds", *SIZE_GROUPS.values(), "fences")


@dataclass
class Comparison:
    """The changes that fail a check, those only reported, and how many counts are gated."""

    changes: list[Change]
    ungated: list[Change]
    gated: int


def compare(baseline: Baseline, section: Section, counts: TraceCounts) -> Comparison:
    """Compare every count that either side has. A count that one side does not list is 0 there."""
    gates_barriers = baseline.gates_barriers(section.platform)
    gated: set[str] = set()
    by_change: defaultdict[Change, list[int]] = defaultdict(list)
    for rank, found in counts.ranks.items():
        expected = section.of_rank(rank)
        counted = [
            key for key in {*expected, *found} if not _matching(baseline.ignore, key, counts)
        ]
        gated.update(key for key in counted if gates_barriers or not keys.is_barrier(key))
        pairs = {
            key: (expected.get(key, Expected()), found.get(key, Observed())) for key in counted
        }
        ignored = [key for key in expected if key not in pairs]
        for change in _changes(baseline, counts, pairs, ignored):
            by_change[change].append(rank)

    changes = [
        replace(change, rank=rank)
        for change, ranks in by_change.items()
        for rank in ([None] if len(ranks) == len(counts.ranks) else ranks)
    ]
    changes.sort(key=lambda c: (GROUP_ORDER.index(split(c.key)[0]), c.key, c.rank or 0))
    failing, ungated = [], []
    for change in changes:
        if change.key in gated or change.detail == OVER_CEILING:
            failing.append(_with_places(change, changes, section, counts))
        else:
            ungated.append(change)
    if len(counts.ranks) != section.ranks:
        failing.insert(0, Change("ranks", "ranks", section.ranks, len(counts.ranks)))
    return Comparison(failing, ungated, len(gated))


def _changes(
    baseline: Baseline,
    counts: TraceCounts,
    pairs: dict[str, tuple[Expected, Observed]],
    ignored: list[str],
) -> Iterator[Change]:
    """Yield one rank's changes. `ignored` are keys that the section's totals still include."""
    violations = {key: _violation(baseline, counts, key, *pair) for key, pair in pairs.items()}
    # If a count may vary, the totals that include it vary too, and must not fail the check.
    excused = ignored + [
        key
        for key, (expected, found) in pairs.items()
        if not violations[key]
        and (expected.low != expected.high or _outside(key, expected, found, "0%"))
    ]
    for key, violation in violations.items():
        if violation is None:
            continue
        limit, value, detail = violation
        if detail == OVER_CEILING or not any(keys.follows_from(key, one) for one in excused):
            name = keys.readable(key, counts.kernels)
            yield Change(key, name, limit, value, baseline.range, detail=detail)


def _violation(
    baseline: Baseline, counts: TraceCounts, key: str, expected: Expected, found: Observed
) -> tuple[int, int, str] | None:
    """Return the limit that a count breaks, the count and a remark, or None if it is allowed."""
    ceilings = [baseline.ceiling[one] for one in _matching(baseline.ceiling, key, counts)]
    tolerances = [baseline.tolerance[one] for one in _matching(baseline.tolerance, key, counts)]
    highest = found.most if keys.has_extremes(key) else found.usual
    if ceilings and highest > min(ceilings):
        return min(ceilings), highest, OVER_CEILING
    if ceilings and not tolerances:
        return None
    return _outside(key, expected, found, tolerances[-1] if tolerances else 0)


def _outside(
    key: str, expected: Expected, found: Observed, tolerance: int | str
) -> tuple[int, int, str] | None:
    tests = [(expected.low, expected.high, found.usual, "")]
    if keys.has_extremes(key):
        detail = "in some occurrences"
        tests += [(expected.least, expected.most, end, detail) for end in (found.most, found.least)]
    for low, high, value, detail in tests:
        limit = min(max(value, low), high)
        slack = tolerance if isinstance(tolerance, int) else limit * float(tolerance[:-1]) / 100
        if abs(value - limit) > slack:
            remarks = [detail, f"beyond the tolerance of {tolerance}" if slack else ""]
            return limit, value, ", ".join(filter(None, remarks))
    return None


def _matching(patterns: Iterable[str], key: str, counts: TraceCounts) -> list[str]:
    return [pattern for pattern in patterns if keys.matches(pattern, key, counts.kernels)]


def _with_places(
    change: Change, changes: list[Change], section: Section, counts: TraceCounts
) -> Change:
    """Add the places of an increase, unless another change already explains it."""
    if change.difference < 0 or any(keys.follows_from(change.key, one.key) for one in changes):
        return change
    places = counts.places.of(change.key, change.rank, section.order, counts.kernels)
    if not places:
        return change
    return replace(change, places=places, after=places[0].after, site=places[0].site)
