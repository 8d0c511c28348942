"""Gives a trace's kernels the symbols that a baseline, or another run, has for the same ones."""

from collections.abc import Collection, Iterable

from rocproxy.analysis.counts import split
from rocproxy.gate import keys
from rocproxy.gate.baseline import Section
from rocproxy.gate.counting.counts import TraceCounts
from rocproxy.trace.generated_names import pair_generated, renaming
from rocproxy.trace.names import comparable

Uses = dict[str, tuple[int, ...]]
"""For each symbol, its usual amount in each group of `keys.BY_KERNEL`, over all ranks."""


def uses_in_section(section: Section) -> Uses:
    """Return how a baseline's kernels were used."""
    by_rank = (section.of_rank(rank) for rank in range(section.ranks))
    return _uses((key, one.high) for expected in by_rank for key, one in expected.items())


def uses_in_trace(counts: TraceCounts) -> Uses:
    """Return how a trace's kernels were used."""
    ranks = counts.ranks.values()
    return _uses((key, one.usual) for own in ranks for key, one in own.observed.items())


def named_as(known: Uses, counts: TraceCounts, lacks: Collection[str]) -> TraceCounts:
    """Return the counts, with each kernel that is one of those `known` under that symbol."""
    own = uses_in_trace(counts)
    if own.keys() == known.keys():
        return counts
    if "symbols" not in lacks:
        return counts.renamed(renaming(pair_generated(known, own), own))
    by_name = {comparable(symbol): symbol for symbol in known}
    pairs = ((name, by_name.get(comparable(name), name)) for name in own)
    return counts.renamed({name: symbol for name, symbol in pairs if name != symbol})


def _uses(amounts: Iterable[tuple[str, int]]) -> Uses:
    uses: dict[str, list[int]] = {}
    for key, amount in amounts:
        group, symbol = split(keys.unscoped(key))
        if group in keys.BY_KERNEL:
            own = uses.setdefault(symbol, [0] * len(keys.BY_KERNEL))
            own[keys.BY_KERNEL.index(group)] += amount
    return {symbol: tuple(own) for symbol, own in uses.items()}
