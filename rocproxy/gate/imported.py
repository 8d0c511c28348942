"""Lets the gate judge where a trace or a baseline is imported, by what both can tell."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import astuple, replace
from typing import TypeVar

from rocproxy.gate import keys
from rocproxy.gate.baseline import Baseline, Expected, Section
from rocproxy.gate.counting.counts import Census, Count
from rocproxy.gate.platform import UNKNOWN, Stack
from rocproxy.trace import Trace
from rocproxy.trace.imported import in_words
from rocproxy.trace.names import comparable

_Amount = TypeVar("_Amount", Count, Expected)


def section_for(baseline: Baseline, stack: Stack) -> Section | None:
    """Return a stack's section. An import tells little of its stack, so a lone near one will do."""
    if stack in baseline.sections:
        return baseline.sections[stack]
    if not stack.source and not all(other.source for other in baseline.sections):
        return None
    near = [one for one in baseline.sections if len({one.gpu, stack.gpu} - {UNKNOWN}) < 2]
    near = [one for one in near if one.source == stack.source] or near
    if len(near) != 1:
        return None
    section = baseline.sections[near[0]]
    # Barriers repeat only if both ran on the eager simulator, which no import can show.
    return replace(section, stack=replace(section.stack, simulator="off"))


def obstacles(trace: Trace, range_name: str | None) -> Iterator[str]:
    """Yield why an imported trace cannot be counted as asked."""
    if range_name is not None and trace.lacks & {"ranges", "submit_times"}:
        yield (
            f'This trace is imported, and does not tell what was sent inside "{range_name}". That '
            "takes rocprofv3 with --marker-trace and --hip-trace. Or gate the whole run."
        )


def notes(trace: Trace, lacks: Collection[str]) -> Iterator[str]:
    """Yield what a verdict says about imports. `lacks` is the trace's and the section's."""
    if trace.provenance:
        yield trace.provenance.remark("The trace")
    if left_out := in_words((keys.LEFT_OUT.keys() & lacks) - {"symbols"}):
        yield f"Not gated, because an imported source lacks them: {left_out}."
    if "symbols" in lacks and "names" not in lacks:
        yield "Kernels are matched by their demangled names."


def narrowed(census: Census, lacks: Collection[str]) -> Census:
    """Return a census without what a source lacks."""
    if not lacks:
        return census
    rename = _renaming(census, lacks)
    ranks = {rank: _kept(counts, lacks, rename) for rank, counts in census.ranks.items()}
    return replace(census, ranks=ranks)


def narrowed_section(section: Section, census: Census, lacks: Collection[str]) -> Section:
    """Return a section without what a source lacks, and with kernels named as in `census`."""
    if not lacks:
        return section
    rename = _renaming(census, lacks)
    return replace(
        section,
        shared=_kept(section.shared, lacks, rename),
        by_rank={rank: _kept(section.of_rank(rank), lacks, rename) for rank in section.by_rank},
        order={rename(after): [*map(rename, names)] for after, names in section.order.items()},
    )


def _renaming(census: Census, lacks: Collection[str]) -> Callable[[str], str]:
    if "symbols" not in lacks:
        return str
    sent = {keys.split(key)[1] for counts in census.ranks.values() for key in counts}
    own = {comparable(name): name for name in sorted(sent & census.kernels.keys())}
    return lambda name: own.get(comparable(name), name)


def _kept(
    counts: dict[str, _Amount], lacks: Collection[str], rename: Callable[[str], str]
) -> dict[str, _Amount]:
    unknown = tuple(start for lack in lacks for start in keys.LEFT_OUT.get(lack, ()))
    kept: dict[str, _Amount] = {}
    for key, amount in counts.items():
        group, name = keys.split(key)
        if not key.startswith(unknown):
            same = f"{group}.{rename(name)}" if group == "kernels" else key
            # Two symbols can have one demangled name.
            both = zip(astuple(amount), astuple(kept.get(same, type(amount)())), strict=True)
            kept[same] = type(amount)(*map(sum, both))
    return kept
