"""Counts what a trace holds, part by part: for the whole run, or per occurrence of a range."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.counts import COUNTED_TABLES
from rocproxy.gate.counting.per_step import StepCounter
from rocproxy.gate.counting.places import Places
from rocproxy.gate.counting.rows import RowChooser
from rocproxy.gate.counting.steps import CountedSteps
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.steps.found import Steps


@dataclass(frozen=True)
class Observed:
    """How many an occurrence usually sends, and the extremes over all occurrences."""

    usual: int = 0
    least: int = 0
    most: int = 0


@dataclass
class TraceCounts:
    """The counts of one trace, by rank and key. A program without a launcher is rank 0."""

    kernels: dict[str, str]
    """The readable name of each symbol."""
    occurrences: int
    ranks: dict[int, dict[str, Observed]]
    ignored: set[str]
    """The keys that occurred, and that a pattern in `ignore` matched."""
    places: Places
    notes: tuple[str, ...] = ()
    """Which steps were counted, if not all."""


def count_trace(trace: Trace, chosen: Steps | None, ignore: Sequence[str]) -> TraceCounts:
    """Count a trace, or its `chosen` steps, without what the patterns in `ignore` match."""
    [kernels] = aggregate(trace, "kernels", [_KernelNames()])
    steps = None if chosen is None else CountedSteps(chosen)
    choosers = [RowChooser(table, trace.lacks, steps, ignore, kernels) for table in COUNTED_TABLES]
    found: defaultdict[int, dict[str, Observed]] = defaultdict(dict)
    ignored: set[str] = set()
    for chooser in choosers:
        if steps:
            observed = _per_step(trace, chooser, steps, ignored)
        else:
            observed = _whole_run(trace, chooser, ignored)
        for (rank, key), count in observed.items():
            if count != Observed():
                found[rank][key] = count
    seen = sorted(set(trace.processes["rank"].fillna(0).tolist()))
    # A lone process becomes rank 0, whatever rank its environment gave it. In a job, a rank that
    # left no record is listed as having sent nothing.
    numbers = range(seen[-1] + 1) if len(seen) > 1 else seen
    ranks = dict(enumerate(found[rank] for rank in numbers))
    occurrences = sum(steps.of_rank.values()) if steps else len(seen)
    return TraceCounts(kernels, occurrences, ranks, ignored, Places(trace, choosers))


def _whole_run(
    trace: Trace, chooser: RowChooser, ignored: set[str]
) -> dict[tuple[int, str], Observed]:
    amounts: Counter[tuple[int, str]] = Counter()
    ranks = chooser.counter.count(trace, partial(chooser.unignored, ignored=ignored))
    for rank, by_key in ranks.items():
        for key, amount in by_key.items():
            amounts[rank or 0, key] += amount
    return {rank_and_key: Observed(n, n, n) for rank_and_key, n in amounts.items()}


def _per_step(
    trace: Trace, chooser: RowChooser, steps: CountedSteps, ignored: set[str]
) -> dict[tuple[int, str], Observed]:
    [amounts] = aggregate(trace, chooser.counter.table, [StepCounter(trace, chooser, steps)])
    ignored.update(amounts.ignored)
    later = defaultdict(Counter, {rank_and_key: Counter[int]() for rank_and_key in amounts.first})
    for (rank, key, amount), size in amounts.later.items():
        later[rank, key][amount] = size
    return {
        (rank, key): _observed(amounts.first[rank, key], by_amount, steps.of_rank[rank])
        for (rank, key), by_amount in later.items()
    }


def _observed(first: int, later: Counter[int], steps: int) -> Observed:
    """Sum up a key's steps. `later` says how many steps after the first had each amount."""
    if steps == 1:
        return Observed(first, first, first)
    later[0] += steps - 1 - later.total()
    amounts = sorted(amount for amount, size in later.items() if size > 0)
    # The first step warms up, so the usual amount is the lower quartile of the others. That skips
    # HIP's periodic barriers. Unlike the median, it is also the same for an odd and an even number
    # of steps that alternate between two amounts.
    usual = np.cumsum([later[amount] for amount in amounts]).searchsorted((steps - 2) // 4, "right")
    return Observed(amounts[usual], min(first, amounts[0]), max(first, amounts[-1]))


class _KernelNames:
    columns = ("symbol", "name")

    def empty(self) -> dict[str, str]:
        return {}

    def of_part(self, part: Columns) -> dict[str, str]:
        pairs = Groups(part, self.columns).labels()
        # Where a trace lacks symbols, a kernel is known by its name.
        return {symbol or name: name for symbol, name in pairs if name is not None}

    def merge(self, earlier: dict[str, str], later: dict[str, str]) -> dict[str, str]:
        earlier.update(later)
        return earlier
