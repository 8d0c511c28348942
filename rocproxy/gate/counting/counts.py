"""Counts what a trace holds, part by part: for the whole run, or per occurrence of a range."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocproxy.analysis.aggregate import aggregate
from rocproxy.gate.counting.per_step import TRAITS, Counting, StepAmounts
from rocproxy.gate.counting.places import Places
from rocproxy.gate.counting.steps import Steps
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups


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
    occurrences: int
    ranks: dict[int, dict[str, Observed]]
    ignored: set[str]
    places: Places


def count_trace(trace: Trace, range_name: str | None, ignore: Sequence[str]) -> TraceCounts:
    """Count a trace, without what the patterns in `ignore` match."""
    [kernels] = aggregate(trace, "kernels", [_KernelNames()])
    seen = sorted(set(trace.processes["rank"].fillna(0).tolist()))
    steps = None if range_name is None else Steps(trace, range_name)
    sizes = steps.of_rank if steps else dict.fromkeys(seen, 1)
    countings = [Counting(trace, table, steps, ignore, kernels) for table in TRAITS]
    ranks: defaultdict[int, dict[str, Observed]] = defaultdict(dict)
    ignored: set[str] = set()
    for counting in countings:
        [amounts] = aggregate(trace, counting.table, [counting])
        ignored |= amounts.ignored
        for (rank, key), later in _later_amounts(amounts).items():
            count = _count(amounts.first[rank, key], later, sizes[rank])
            if count != Observed():
                ranks[rank][key] = count
    # A lone process is rank 0, whatever a variable says. A rank with no record sent nothing.
    by_rank = dict(enumerate(ranks[rank] for rank in (range(seen[-1] + 1) if seen[1:] else seen)))
    return TraceCounts(kernels, sum(sizes.values()), by_rank, ignored, Places(trace, countings))


def _later_amounts(amounts: StepAmounts) -> dict[tuple[int, str], Counter[int]]:
    later = defaultdict(Counter, {name: Counter[int]() for name in amounts.first})
    for (rank, key, amount), steps in amounts.later.items():
        later[rank, key][amount] = steps
    return later


def _count(first: int, later: Counter[int], steps: int) -> Observed:
    # The first occurrence warms up. Of the rest, a low quantile passes over HIP's periodic barriers
    # and, unlike the median, is the same for an odd and an even number of alternating steps.
    if steps == 1:
        return Observed(first, first, first)
    later[0] += steps - 1 - later.total()
    amounts = sorted(+later)
    usual = np.cumsum([later[amount] for amount in amounts]).searchsorted((steps - 2) // 4, "right")
    return Observed(amounts[usual], min(first, amounts[0]), max(first, amounts[-1]))


class _KernelNames:
    columns = ("symbol", "name")

    def empty(self) -> dict[str, str]:
        return {}

    def of_part(self, part: Columns) -> dict[str, str]:
        pairs = Groups(part, self.columns).labels()
        # An import may have no symbols.
        return {symbol or name: name for symbol, name in pairs if name is not None}

    def merge(self, earlier: dict[str, str], later: dict[str, str]) -> dict[str, str]:
        earlier.update(later)
        return earlier
