"""`check` compares a trace with a baseline file, and `update` records traces in one."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rocproxy import phases
from rocproxy.analysis.counts import split
from rocproxy.analysis.transfers import WITHOUT_CALLS
from rocproxy.errors import CannotJudgeError
from rocproxy.gate import blind_spots, examine, keys
from rocproxy.gate.baseline import FORMAT_VERSION, Baseline, Section, read_baseline
from rocproxy.gate.baseline.model import LATER, STREAMS
from rocproxy.gate.baseline.writer import new_baseline, write_section
from rocproxy.gate.comparing.compare import Comparison, compare, why_barriers_vary
from rocproxy.gate.counting.counts import TraceCounts
from rocproxy.gate.examine import UnsoundError
from rocproxy.gate.kernel_pairs import named_alike, named_as, uses_in_section, uses_in_trace
from rocproxy.gate.learning import moved_counts, section_of
from rocproxy.gate.output.accept import baseline_command, masking_note
from rocproxy.gate.platform import Platform, platform_of
from rocproxy.gate.verdict import OVER_CEILING, Change, Update, Verdict
from rocproxy.trace import Trace
from rocproxy.trace.files.temporary import known_as
from rocproxy.trace.names import demangle
from rocproxy.trace.steps.request import StepsLike


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause Python's search for cycles, which would take a third of the time and find none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collecting()
def check(
    file: str | os.PathLike[str],
    trace: Trace,
    *,
    range: str | None = None,
    steps: "StepsLike | None" = None,
    accept: str | None = None,
) -> Verdict:
    """Compare a trace with the baseline's section for its platform.

    Args:
        range: The range that the file must be for. By default the file says.
        steps: The steps to judge, as for `load`, in place of those that the file names.
        accept: The command to offer for accepting a change; by default `rocproxy baseline`.

    Raises:
        BaselineError: The file is missing, has a mistake in it, or is for another range.
    """
    path = Path(file)
    phases.begin("Reading the baseline")
    baseline = read_baseline(path, range, steps)
    phases.begin("Counting")
    verdict = Verdict("cannot_judge", path, known_as(trace), range=baseline.range)
    verdict = replace(verdict, notes=tuple(blind_spots.notes(trace, (), None)))
    try:
        examine.require_sound(trace, baseline)
        return _judge(verdict, trace, baseline, accept)
    except UnsoundError as error:
        return replace(verdict, reasons=error.args)


def _judge(verdict: Verdict, trace: Trace, baseline: Baseline, accept: str | None) -> Verdict:
    platform = platform_of(trace)
    verdict = replace(
        verdict,
        stack=str(platform),
        accept=accept or baseline_command(str(verdict.file), trace, platform, baseline),
        accept_note=None if accept else masking_note(trace),
    )
    section = blind_spots.section_for(baseline, platform)
    if section is None:
        return replace(verdict, reasons=tuple(_why_no_section(trace, baseline, platform)))
    _require_comparable(trace, section)
    lacks = blind_spots.lacks_of(trace) | section.lacks
    counts, comparison = _compare(baseline, section, examine.count(trace, baseline, lacks), lacks)
    if not comparison.gated:
        raise UnsoundError(
            'Only barriers were sent, and they are not gated. Set barriers = "gate".'
        )
    notes = [
        *counts.notes,
        *blind_spots.notes(trace, lacks, section),
        *_notes(baseline, section, counts, comparison),
    ]
    if platform not in baseline.sections:
        notes.append(f"Held against stack.{section.label}, whose runtime and switches may differ.")
    if comparison.changes and not trace.imported and not trace.count("stacks"):
        notes.append("Record with --stacks to see call sites.")
    causes = [change for change in comparison.changes if not change.follows]
    if all(change.detail == OVER_CEILING for change in causes):
        verdict = replace(verdict, accept=None, accept_note=None)
    return replace(
        verdict,
        status="changed" if comparison.changes else "holds",
        occurrences=counts.occurrences,
        gated=comparison.gated,
        changes=tuple(comparison.changes),
        work=comparison.work,
        notes=tuple(notes),
    )


def _require_comparable(trace: Trace, section: Section) -> None:
    if "ranks" in trace.lacks and section.ranks > 1:
        raise UnsoundError(
            "The baseline is by rank, and the trace has no ranks. Import it with --as-ranks."
        )
    if section.platform.compute and not trace.computed:
        raise UnsoundError("The baseline has the work of kernels. Record with --sim-compute.")
    records_calls = all(launch.features.get("calls", True) for launch in trace.launches)
    if blind_spots.has_calls(section) and not records_calls:
        raise UnsoundError("The baseline has HIP's calls. Record the trace without --no-calls.")


def _why_no_section(trace: Trace, baseline: Baseline, platform: Platform) -> Iterator[str]:
    yield "The baseline has no section for this platform."
    yield from (f"It has one for: {other}." for other in baseline.sections)
    if replace(platform, simulator="eager") in baseline.sections and trace.simulated:
        yield "To be judged by that, record with --sim-eager."
    if not platform.compute and any(other.compute for other in baseline.sections):
        yield "To have the work of kernels judged, record with --sim --sim-compute."


@_without_collecting()
def update(
    file: str | os.PathLike[str],
    traces: Sequence[Trace],
    *,
    range: str | None = None,
    steps: "StepsLike | None" = None,
) -> Update:
    """Record runs of one program in a baseline, new or not. A count that varies gets a range.

    Args:
        range: Count per occurrence of this ROCTx range. An existing file already says.
        steps: Count only these steps, as for `load`. The file remembers them.

    Raises:
        BaselineError: The file has a mistake in it, is for another range, or cannot be written.
        CannotJudgeError: A trace would not pass any check. The file is left as it was.
    """
    path = Path(file)
    phases.begin("Reading the baseline")
    baseline = open_baseline(path, range, steps)
    lacks = frozenset(lack for trace in traces for lack in blind_spots.lacks_of(trace))
    runs = []
    for number, trace in enumerate(traces, 1):
        phases.begin(f"Counting run {number} of {len(traces)}")
        runs.append(_count_run(trace, baseline, lacks))
    platform = _common_platform(traces, runs)
    old = baseline.sections.get(platform)
    changes = _accepted_changes(baseline, old, traces[0], runs[0], lacks) if old else ()
    phases.begin("Setting the limits")
    if old and ("symbols" in old.lacks) == ("symbols" in lacks):
        old, runs[0] = named_alike(old, runs[0], lacks)
    first = runs[0]
    if runs[1:]:
        known = uses_in_trace(first)
        runs[1:] = [named_as(known, counts, lacks) for counts in runs[1:]]
    section = replace(section_of(platform, runs, old), lacks=lacks)
    phases.begin("Finding where work is sent")
    _add_places(section, old, traces[0], first)
    phases.begin("Writing the baseline")
    write_section(path, baseline, section, first.kernels)
    phases.begin("Judging")
    comparison = compare(baseline, section, first)
    notes = [*first.notes, *blind_spots.notes(traces[0], lacks, None)]
    if _omits_streams(section, first):
        notes.append("Streams are not gated, because the runs used them in different ways.")
    return Update(
        file=path,
        stack=str(platform),
        range=baseline.range,
        occurrences=first.occurrences,
        runs=len(traces),
        counts=comparison.gated,
        new=old is None,
        changes=changes,
        moved=tuple(moved_counts(runs, why_barriers_vary(baseline, section, first) is None)),
        notes=(*notes, *_notes(baseline, section, first, comparison)),
    )


def _count_run(trace: Trace, baseline: Baseline, lacks: frozenset[str]) -> TraceCounts:
    try:
        examine.require_sound(trace, baseline)
        return examine.count(trace, baseline, lacks)
    except UnsoundError as error:
        raise CannotJudgeError(
            " ".join([*error.args, f"The trace is in {known_as(trace)}"])
        ) from None


def _common_platform(traces: Sequence[Trace], runs: Sequence[TraceCounts]) -> Platform:
    """Return the platform of some runs. Raises CannotJudgeError if they are not comparable."""
    platforms = {platform_of(trace) for trace in traces}
    if len(platforms) != 1 or len({tuple(counts.ranks) for counts in runs}) != 1:
        raise CannotJudgeError(
            "A baseline needs one or more runs with the same platform and ranks."
        )
    if len({"symbols" in trace.lacks for trace in traces}) > 1:
        raise CannotJudgeError("Some of these traces have mangled names, and some do not.")
    return platforms.pop()


def _accepted_changes(
    baseline: Baseline, old: Section, trace: Trace, counts: TraceCounts, lacks: frozenset[str]
) -> tuple[Change, ...]:
    """Return what a check by the old section fails for, and one by the new will not."""
    if not old.lacks <= lacks:
        lacks |= old.lacks
        counts = _count_run(trace, baseline, lacks)
    _, comparison = _compare(baseline, old, counts, lacks)
    return tuple(change for change in comparison.changes if change.detail != OVER_CEILING)


def _add_places(section: Section, old: Section | None, trace: Trace, counts: TraceCounts) -> None:
    """Places move with each edit, so an update that accepts nothing keeps the old ones."""
    if old and old.format == FORMAT_VERSION:
        is_unchanged = (old.shared, old.by_rank) == (section.shared, section.by_rank)
        gains_sites = not old.sites and trace.count("stacks") > 0
        if is_unchanged and not gains_sites:
            section.sites, section.after = old.sites, old.after
            return
    section.sites = counts.places.by_site()
    section.after = {} if section.sites else counts.places.by_kernel()


def _omits_streams(section: Section, counts: TraceCounts) -> bool:
    if WITHOUT_CALLS in section.lacks or not any(own.streams for own in counts.ranks.values()):
        return False
    tables = section.shared, *section.by_rank.values()
    return not any(keys.group_of(key) == STREAMS for table in tables for key in table)


def open_baseline(file: Path, range_name: str | None, steps: "StepsLike | None") -> Baseline:
    """Read a baseline that is about to be updated, or begin one if the file is missing or empty."""
    has_content = file.exists() and file.stat().st_size
    if has_content:
        return read_baseline(file, range_name, steps)
    return new_baseline(range_name, steps)


def _compare(
    baseline: Baseline, section: Section, counts: TraceCounts, lacks: frozenset[str]
) -> tuple[TraceCounts, Comparison]:
    """Compare what both know. Return the counts too, with kernels named as in the section."""
    phases.begin("Judging")
    known = uses_in_section(section)
    section, counts = blind_spots.narrowed(section, named_as(known, counts, lacks), lacks)
    # A kernel that was removed from the program is not in the trace to give its name.
    counts.kernels.update({symbol: demangle(symbol) for symbol in known.keys() - counts.kernels})
    return counts, compare(baseline, section, counts)


def _notes(
    baseline: Baseline, section: Section, counts: TraceCounts, comparison: Comparison
) -> Iterator[str]:
    ranks = counts.ranks.values()
    seen = {key for own in ranks for key in own.observed}
    barriers = [key for key in seen if key.startswith("kinds.barrier_")]
    if barriers and (why := why_barriers_vary(baseline, section, counts)):
        usual = sum(own.of(key).quartile for own in ranks for key in barriers)
        if blind_spots.has_calls(section):
            why += ". The calls that cause them are"
        elif baseline.barriers == "auto":
            why += '. To gate them, set barriers = "gate"'
        yield f"Barriers ({usual:,}) are not gated: {why}."
    for change in comparison.ungated:
        if keys.group_of(change.key) != "fences":
            yield f"Not gated: {change.text()}."
    for change in comparison.changes:
        if change.detail == OVER_CEILING:
            yield f"No update lifts a ceiling. To allow {change.found:,} {change.name}, edit it."
    had_later_steps = LATER[""] in section.of_rank(0)
    if had_later_steps and not any(own.later[""] for own in ranks):
        yield "The run has only one step, so the later steps of the baseline were not judged."
    seen |= counts.ignored
    for pattern in dict.fromkeys([*baseline.ignore, *baseline.tolerance, *baseline.ceiling]):
        has_free_names = split(pattern)[0] not in keys.KNOWN_NAMES
        if has_free_names and not any(keys.matches(pattern, key, counts.kernels) for key in seen):
            yield f'The pattern "{pattern}" matches nothing that was sent.'
