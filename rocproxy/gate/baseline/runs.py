"""Turns the counts of several runs into a section. A count that varies becomes a range."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rocproxy.gate import keys
from rocproxy.gate.baseline.model import Expected, Section
from rocproxy.gate.counting.counts import Observed, TraceCounts
from rocproxy.gate.platform import Platform
from rocproxy.gate.verdict import Moved


def section_of(platform: Platform, runs: Sequence[TraceCounts], old: Section | None) -> Section:
    """Return what all runs sent, with each count given per rank only where ranks differ."""
    ranks = {}
    for rank in runs[0].ranks:
        before = old.of_rank(rank) if old else {}
        in_runs = {key: [Observed()] for key in before} | _by_run(runs, rank)
        ranks[rank] = {key: _expected(key, in_runs[key], before.get(key)) for key in in_runs}
    section = Section(platform.label, platform, len(ranks), order=runs[0].places.order())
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
    for rank in first.ranks:
        for key, in_runs in _by_run(runs, rank).items():
            for measure in ("usual", "most", "least") if keys.has_extremes(key) else ("usual",):
                values = tuple(getattr(one, measure) for one in in_runs)
                if len(set(values)) > 1:
                    name, shown = keys.readable(key, first.kernels), len(first.ranks) > 1
                    is_gated = gates_barriers or not keys.is_barrier(key)
                    yield Moved(key, name, rank if shown else None, values, is_gated)
                    break


def _by_run(runs: Sequence[TraceCounts], rank: int) -> dict[str, list[Observed]]:
    """Return each of a rank's counts in each run."""
    found = [counts.ranks[rank] for counts in runs]
    every_key = sorted({key for by_key in found for key in by_key})
    return {key: [by_key.get(key, Observed()) for by_key in found] for key in every_key}


def _expected(key: str, runs: Sequence[Observed], old: Expected | None) -> Expected:
    low, high = min(run.usual for run in runs), max(run.usual for run in runs)
    if old and old.low <= low and high <= old.high:
        low, high = old.low, old.high  # Keep a range that still fits: a user may have set it.
    if not keys.has_extremes(key):
        return Expected(low, high, low, high)
    least, most = min(run.least for run in runs), max(run.most for run in runs)
    if old and (low, high) == (old.low, old.high) and old.least <= least and most <= old.most:
        return old
    return Expected(low, high, min(least, low), max(most, high))
