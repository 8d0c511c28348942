"""Turns the counts of several runs into a section. What varies between them becomes a range."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from rocproxy.analysis.work import WAIT_GROUPS, WORK_GROUPS
from rocproxy.gate import keys
from rocproxy.gate.baseline.model import (
    FORMAT_VERSION,
    IGNORED_CALLS,
    LATER,
    Bounds,
    Expected,
    Section,
)
from rocproxy.gate.comparing import streams
from rocproxy.gate.comparing.limits import Leeway, Rules
from rocproxy.gate.counting.counts import RankCounts, TraceCounts
from rocproxy.gate.counting.observed import Observed
from rocproxy.gate.platform import Platform
from rocproxy.gate.verdict import Moved

# A size may go past what N samples have shown by _REACH / N of their spread, within these shares.
_REACH, _LEAST_SHARE, _MOST_SHARE = 12, 0.25, 4
# The work of a kernel that depends on random data may go further, by up to this share of itself.
# A test suite has hundreds of such kernels, so even rare false alarms would add up.
_WORK_REACH, _WORK_SHARE = 90, 0.1


def section_of(platform: Platform, runs: Sequence[TraceCounts], old: Section | None) -> Section:
    """Return what all runs sent, with each count given per rank only where ranks differ."""
    set_up = {key for counts in runs for key in counts.set_up}
    ranks = {
        rank: _of_rank([counts.ranks[rank] for counts in runs], set_up, old, rank)
        for rank in runs[0].ranks
    }
    section = Section(platform.label, platform, len(ranks))
    if len(ranks) == 1:
        section.shared = dict(sorted(ranks[0].items()))
        return section
    for key in sorted({key for by_key in ranks.values() for key in by_key}):
        each = {rank: by_key.get(key, Expected()) for rank, by_key in ranks.items()}
        common = Counter(each.values()).most_common(1)[0][0]
        if common != Expected():
            section.shared[key] = common
        for rank, expected in each.items():
            if expected != common:
                section.by_rank.setdefault(rank, {})[key] = expected
    return section


def moved_counts(runs: Sequence[TraceCounts], gates_barriers: bool) -> Iterator[Moved]:
    """Yield the counts that were not the same in every run."""
    first = runs[0]
    for rank in first.ranks if runs[1:] else ():
        found = [counts.ranks[rank] for counts in runs]
        for key in sorted({key for own in found for key in own.observed}):
            each = [own.of(key) for own in found if keys.group_of(key) not in WAIT_GROUPS]
            if values := _differing(key, each) if len(set(each)) > 1 else None:
                name = keys.readable(key, first.kernels)
                if keys.scope_of(key):
                    name += " between steps"
                is_gated = gates_barriers or not keys.is_barrier(key)
                yield Moved(key, name, rank if len(first.ranks) > 1 else None, values, is_gated)


def _differing(key: str, runs: Sequence[Observed]) -> tuple[int, ...] | None:
    """Return the first measure by which the runs differ."""
    measures = [[run.quartile for run in runs]]
    if not keys.is_barrier(key):
        measures += [[run.extremes[end] for run in runs] for end in (1, 0)]
        if len({run.steps for run in runs}) == 1:
            measures.append([run.total for run in runs])
    return next((tuple(values) for values in measures if len(set(values)) > 1), None)


def _of_rank(
    runs: Sequence[RankCounts], set_up: set[str], old: Section | None, rank: int
) -> dict[str, Expected]:
    runs = sorted(runs, key=lambda run: -run.later[""])  # The longest shows the most.
    rules = Rules(runs[0].later, are_same_steps=True, set_up=set_up)
    before = old.of_rank(rank) if old else {}
    is_of_format_1 = old is not None and old.format < FORMAT_VERSION
    had_as_many = all(
        before.get(key, Expected()).high == runs[0].later[scope] for scope, key in LATER.items()
    )
    counts = {}
    for key in {key for run in runs for key in run.observed} | _counts_in(before):
        found = [run.of(key) for run in runs]
        expected = _learnt(key, found, rules)
        kept = before.get(key)
        if kept and _is_loose(kept, found, had_as_many, is_of_format_1):
            # A user may have set it.
            kept = _with_first(key, kept, found, rules)
            if not any(rules.breach(key, kept, one, Leeway()) for one in found):
                expected = kept
        if key in before and _has_loose_first(before[key], found) and runs[0].later[""]:
            expected = expected._replace(first=before[key].first)
        if expected != Expected():
            counts[key] = expected

    def is_steady(key: str) -> bool:
        return counts.get(key, Expected()).low == counts.get(key, Expected()).high

    occurrences = {LATER[scope]: Expected.within(n, n) for scope, n in runs[0].later.items() if n}
    if ignored := max(run.ignored_calls for run in runs):
        # It only grows, so that a change in what is ignored seldom changes the file.
        ignored = max(ignored, before.get(IGNORED_CALLS, Expected()).high)
        occurrences[IGNORED_CALLS] = Expected.within(ignored, ignored)
    return counts | occurrences | streams.record(runs, is_steady)


def _counts_in(expected: Mapping[str, Expected]) -> set[str]:
    return {key for key in expected if keys.group_of(key) in keys.GROUPS}


def _is_loose(
    old: Expected, runs: Sequence[Observed], had_as_many: bool, is_of_format_1: bool
) -> bool:
    """Say whether an old count allows more than one run could have shown."""
    if old.departs is not None:
        return old.low != old.high or (had_as_many and old.departs[0] != old.departs[1])
    if not is_of_format_1:
        return True
    # Format 1 itself wrote the extremes of all steps, the first among them.
    least = min(old.low, *(min(run.first[0], run.extremes[0]) for run in runs))
    most = max(old.high, *(run.most for run in runs))
    return (old.least, old.most) != (least, most)


def _has_loose_first(old: Expected, runs: Sequence[Observed]) -> bool:
    """Say whether an old count has a range for the first step, and the runs are within it."""
    low, high = old.first or (0, 0)
    return low != high and all(low <= run.first[0] and run.first[1] <= high for run in runs)


def _learnt(key: str, runs: Sequence[Observed], rules: Rules) -> Expected:
    """Return the narrowest count that holds for all runs, and is likely to for the next."""
    longest = runs[0]
    if not longest.later:
        return Expected.within(
            *_spanning(key, [end for run in runs for end in run.first], len(runs))
        )
    later = [run for run in runs if run.later]
    if keys.is_barrier(key):
        quartiles = [run.quartile for run in later]
        return Expected.within(min(quartiles), max(quartiles))
    expected = _exactly(longest)
    # Sizes that differ in most steps come from the data, which may come in another order.
    wanders = keys.is_size(key) and 2 * (expected.departs or (0, 0))[1] > longest.steps
    others = (run for run in later if run != longest)
    if wanders or any(rules.of_later(key, expected, run, Leeway()) for run in others):
        expected = _varying(key, later, expected)
    return _with_first(key, expected, runs, rules)


def _exactly(run: Observed) -> Expected:
    usual, (least, most) = run.usual, run.extremes
    if least == most:
        return Expected.within(usual, usual)
    others = run.outside(usual, usual)
    departs = sum(one.steps for one in others)
    before_usual = next(one.earliest - 1 for one in run.later if one.amount == usual)
    early = max(before_usual, sum(one.steps for one in others if 2 * one.latest <= run.steps))
    total = run.total if len(others) > 1 else None
    return Expected(usual, usual, least, most, (departs, departs), early, total)


def _varying(key: str, runs: Sequence[Observed], longest: Expected) -> Expected:
    """Return a count for runs whose later steps differ."""
    ends = [end for run in runs for end in run.extremes]
    if all(len(run.later) == 1 for run in runs):
        return Expected.within(*_spanning(key, ends, len(runs)))
    usual, steps = longest.low, runs[0].steps
    departs = [
        sum(one.steps for one in run.outside(usual, usual)) * steps // run.steps for run in runs
    ]
    if 2 * max(departs) <= steps:
        least, most = min(ends), max(ends)
        if len({run.extremes for run in runs}) > 1:
            wider = _spanning(key, ends, len(runs))
            least, most = wider[0] if least < usual else usual, wider[1] if most > usual else usual
        spread = max(max(departs) - min(departs), 1)
        bounds = max(min(departs) - spread, 0), max(departs) + spread
        return Expected(usual, usual, least, most, bounds, longest.early)
    if keys.is_size(key):
        return Expected.within(*_spanning(key, ends, sum(run.steps for run in runs)))
    # Threads that race with the steps go further on a busier machine.
    spread = max(ends) - min(ends)
    return Expected.within(max(min(ends) - spread, 0), max(ends) + spread)


def _with_first(key: str, expected: Expected, runs: Sequence[Observed], rules: Rules) -> Expected:
    first = None
    if runs[0].later and rules.gates_first(key):
        first = _spanning(key, [end for run in runs for end in run.first], len(runs))
        if expected.least <= first[0] and first[1] <= expected.most:
            first = None
    return expected if first == expected.first else expected._replace(first=first)


def _spanning(key: str, amounts: Sequence[int], samples: int) -> Bounds:
    """Return bounds for some amounts. Those of a size that varies leave room, up to twice it."""
    low, high = min(amounts), max(amounts)
    if low == high or not keys.is_size(key):
        return low, high
    room = round((high - low) * min(max(_REACH / samples, _LEAST_SHARE), _MOST_SHARE))
    if keys.group_of(key) in WORK_GROUPS:
        room = max(room, round(min((high - low) * _WORK_REACH / samples, high * _WORK_SHARE)))
    return max(low - room, 0), high + min(room, high - 1)
