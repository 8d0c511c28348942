"""If a trace or a baseline is imported, the gate compares only what both of them know."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import astuple, replace
from typing import TypeVar

from rocproxy.analysis.counts import UNKNOWN_KEYS, is_known, split
from rocproxy.gate.baseline import Baseline, Expected, Section
from rocproxy.gate.counting.counts import Observed, TraceCounts
from rocproxy.gate.platform import UNKNOWN, Platform
from rocproxy.trace import Trace
from rocproxy.trace.imported import in_words
from rocproxy.trace.names import comparable

_Amount = TypeVar("_Amount", Observed, Expected)


def section_for(baseline: Baseline, platform: Platform) -> Section | None:
    """Return the section for a platform.

    An imported trace tells little about its platform. So if either side is imported, and just one
    section could be for the same GPU, that one is used.
    """
    if platform in baseline.sections:
        return baseline.sections[platform]
    if not platform.source and not all(other.source for other in baseline.sections):
        return None
    near = [one for one in baseline.sections if _may_share_gpu(one, platform)]
    near = [one for one in near if one.source == platform.source] or near
    if len(near) != 1:
        return None
    section = baseline.sections[near[0]]
    # Barrier counts repeat only on the eager simulator, and no import can show that it ran there.
    return replace(section, platform=replace(section.platform, simulator="off"))


def _may_share_gpu(one: Platform, other: Platform) -> bool:
    return one.gpu == other.gpu or UNKNOWN in (one.gpu, other.gpu)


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
    if left_out := in_words((UNKNOWN_KEYS.keys() & lacks) - {"symbols"}):
        yield f"Not gated, because an imported source lacks them: {left_out}."
    if "symbols" in lacks and "names" not in lacks:
        yield "Kernels are matched by their demangled names."


def narrowed(counts: TraceCounts, lacks: Collection[str]) -> TraceCounts:
    """Return the counts without what a source lacks."""
    if not lacks:
        return counts
    rename = _renaming(counts, lacks)
    ranks = {rank: _kept(by_key, lacks, rename) for rank, by_key in counts.ranks.items()}
    return replace(counts, ranks=ranks)


def narrowed_section(section: Section, counts: TraceCounts, lacks: Collection[str]) -> Section:
    """Return a section without what a source lacks, and with kernels named as in `counts`."""
    if not lacks:
        return section
    rename = _renaming(counts, lacks)
    return replace(
        section,
        shared=_kept(section.shared, lacks, rename),
        by_rank={rank: _kept(section.of_rank(rank), lacks, rename) for rank in section.by_rank},
        order={rename(after): [*map(rename, names)] for after, names in section.order.items()},
    )


def _renaming(counts: TraceCounts, lacks: Collection[str]) -> Callable[[str], str]:
    if "symbols" not in lacks:
        return lambda name: name
    sent = {split(key)[1] for by_key in counts.ranks.values() for key in by_key}
    own = {comparable(name): name for name in sorted(sent & counts.kernels.keys())}
    return lambda name: own.get(comparable(name), name)


def _kept(
    by_key: dict[str, _Amount], lacks: Collection[str], rename: Callable[[str], str]
) -> dict[str, _Amount]:
    kept: dict[str, _Amount] = {}
    for key, amount in by_key.items():
        group, name = split(key)
        if is_known(key, lacks):
            same = f"{group}.{rename(name)}" if group == "kernels" else key
            # Two symbols can have the same demangled name, and then their counts are added.
            both = zip(astuple(amount), astuple(kept.get(same, type(amount)())), strict=True)
            kept[same] = type(amount)(*map(sum, both))
    return kept
