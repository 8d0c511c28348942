"""Gives a trace's kernels the symbols that a baseline, or another run, has for the same ones."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from rocproxy.analysis.counts import split
from rocproxy.gate import keys
from rocproxy.gate.baseline import Expected, Section
from rocproxy.gate.counting.counts import TraceCounts
from rocproxy.trace.generated_names import pair_generated, renaming
from rocproxy.trace.names import comparable

_TRAITS = ("kernels", *keys.SHAPES)

Uses = dict[str, tuple[int, ...]]
"""For each symbol, its usual amount in each group of _TRAITS, over all ranks."""


def uses_in_section(section: Section) -> Uses:
    """Return how a baseline's kernels were used."""
    amounts = [
        (key, one.high) for rank in section.by_rank for key, one in section.of_rank(rank).items()
    ]
    if others := section.ranks - len(section.by_rank):
        amounts += [(key, one.high * others) for key, one in section.shared.items()]
    return _uses(amounts)


def uses_in_trace(counts: TraceCounts) -> Uses:
    """Return how a trace's kernels were used."""
    ranks = counts.ranks.values()
    return _uses((key, one.usual) for own in ranks for key, one in own.observed.items())


def named_as(known: Uses, counts: TraceCounts, lacks: Collection[str]) -> TraceCounts:
    """Return the counts, with each kernel that is one of those `known` under that symbol."""
    return counts.renamed(_known_symbols(known, uses_in_trace(counts), lacks))


def named_alike(
    section: Section, counts: TraceCounts, lacks: Collection[str]
) -> tuple[Section, TraceCounts]:
    """Return both with the same symbol for each kernel, to update the section.

    The section's symbols stay, so that generated names change no line. But a new kernel's name
    would not fit among those of another build, so then the trace's symbols replace them.
    """
    known, own = uses_in_section(section), uses_in_trace(counts)
    symbols = _known_symbols(known, own, lacks)
    if all(symbols.get(symbol, symbol) in known for symbol in own):
        return section, counts.renamed(symbols)
    pairs = {old: new for new, old in symbols.items() if old in known}
    todays = renaming(pairs, known, mark="old")

    def renamed(by_key: Mapping[str, Expected]) -> dict[str, Expected]:
        return {keys.renamed(key, todays): one for key, one in by_key.items()}

    by_rank = {rank: renamed(by_key) for rank, by_key in section.by_rank.items()}
    return replace(section, shared=renamed(section.shared), by_rank=by_rank), counts


def _known_symbols(known: Uses, own: Uses, lacks: Collection[str]) -> dict[str, str]:
    if own.keys() == known.keys():
        return {}
    if "symbols" not in lacks:
        return renaming(pair_generated(known, own), own)
    by_name = {comparable(symbol): symbol for symbol in known}
    pairs = ((name, by_name.get(comparable(name), name)) for name in own)
    return {name: symbol for name, symbol in pairs if name != symbol}


def _uses(amounts: Iterable[tuple[str, int]]) -> Uses:
    uses: dict[str, list[int]] = {}
    for key, amount in amounts:
        group, symbol = split(keys.unscoped(key))
        if group in _TRAITS:
            own = uses.setdefault(symbol, [0] * len(_TRAITS))
            own[_TRAITS.index(group)] += amount
    return {symbol: tuple(own) for symbol, own in uses.items()}
