"""The gate compares only what both a trace and a baseline know.

An imported trace lacks much, an older one has no calls, and so it is with their baselines.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TypeVar

from rocproxy.analysis.counts import UNKNOWN_KEYS, is_known
from rocproxy.analysis.transfers import WITHOUT_CALLS, WITHOUT_KERNELS, blind_spots
from rocproxy.analysis.work import unfinished_dispatches
from rocproxy.gate import keys
from rocproxy.gate.baseline import FORMAT_VERSION, Baseline, Section
from rocproxy.gate.baseline.model import STREAMS
from rocproxy.gate.counting.counts import TraceCounts
from rocproxy.gate.platform import UNKNOWN, Platform
from rocproxy.text import plural
from rocproxy.trace import Trace
from rocproxy.trace.imported import in_words

_Amount = TypeVar("_Amount")

_OF_RCCL = ("rccl", "rccl_bytes")
_OF_CALLS = ("calls", *_OF_RCCL, "pageable", "pieces", STREAMS)
_OF_TRANSFERS = ("copies", "bytes", "fills")


def lacks_of(trace: Trace) -> frozenset[str]:
    """Return what a trace cannot tell, of all that the gate counts."""
    return frozenset((trace.lacks & UNKNOWN_KEYS.keys()) | blind_spots(trace))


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
    near = [one for one in near if one.compute == platform.compute] or near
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


def has_calls(section: Section) -> bool:
    """Say whether a section holds anything that only HIP's calls tell."""
    tables = section.shared, *section.by_rank.values()
    return any(keys.group_of(key) in _OF_CALLS for table in tables for key in table)


def notes(trace: Trace, lacks: Collection[str], section: Section | None) -> Iterator[str]:
    """Yield what a verdict says about what is unknown. `lacks` is the trace's and the section's."""
    if trace.provenance:
        yield trace.provenance.remark("The trace")
    if left_out := in_words((UNKNOWN_KEYS.keys() & lacks) - {"symbols"}):
        yield f"Not gated, because an imported source lacks them: {left_out}."
    if "symbols" in lacks and "names" not in lacks:
        yield "Kernels are matched by their demangled names."
    if count := unfinished_dispatches(trace):
        yield f"Not counted: the work of {plural(count, 'kernel')} that did not finish."
    if section is None:
        return
    if section.format < FORMAT_VERSION:
        yield (
            "This baseline is of format 1. Recording it again would add HIP's calls, streams, "
            "the sizes of launches, and how often steps differ."
        )
    elif _unshared_groups(section, lacks) and has_calls(section):
        yield "Not gated, because the trace has no HIP calls: calls, streams, copies and fills."
    elif WITHOUT_CALLS in section.lacks and trace.count("calls"):
        yield "The baseline has no HIP calls. Recording it again would add them, and streams."


def narrowed(
    section: Section, counts: TraceCounts, lacks: Collection[str]
) -> tuple[Section, TraceCounts]:
    """Return both without the keys that either cannot tell. `counts` was counted by `lacks`."""
    if section.platform.source:  # An import has no counters, and none of RCCL's calls.
        counts = _only(counts, lambda key: keys.group_of(key) not in (*keys.WORK, *_OF_RCCL))
    if section.lacks >= set(lacks):
        return section, counts
    unshared = _unshared_groups(section, lacks)

    def is_shared(key: str) -> bool:
        return is_known(keys.unscoped(key), lacks) and keys.group_of(key) not in unshared

    section = replace(
        section,
        shared=_kept(section.shared, is_shared),
        by_rank={rank: _kept(own, is_shared) for rank, own in section.by_rank.items()},
        lacks=section.lacks | set(lacks),
    )
    return section, _only(counts, is_shared)


def _only(counts: TraceCounts, is_kept: Callable[[str], bool]) -> TraceCounts:
    ranks = {
        rank: replace(own, observed=_kept(own.observed, is_kept))
        for rank, own in counts.ranks.items()
    }
    return replace(counts, ranks=ranks)


def _unshared_groups(section: Section, lacks: Collection[str]) -> tuple[str, ...]:
    """Return the groups that a section has counted in a way that the trace cannot."""
    only_trace = set(lacks) - section.lacks
    if WITHOUT_CALLS in only_trace and has_calls(section):
        return (*_OF_CALLS, *_OF_TRANSFERS)
    has_kernels = any(keys.is_runtimes(key) and keys.kernel_of(key) for key in section.shared)
    return _OF_TRANSFERS if WITHOUT_KERNELS in only_trace and has_kernels else ()


def _kept(by_key: dict[str, _Amount], is_kept: Callable[[str], bool]) -> dict[str, _Amount]:
    return {key: amount for key, amount in by_key.items() if is_kept(key)}
