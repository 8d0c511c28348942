"""`check` compares a trace with a baseline file, and `update` records traces in one."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rocproxy.analysis.counts import UNKNOWN_KEYS, split
from rocproxy.errors import CannotJudgeError
from rocproxy.gate import imported, keys
from rocproxy.gate.baseline import Baseline, Section, read_baseline
from rocproxy.gate.baseline.runs import moved_counts, section_of
from rocproxy.gate.baseline.writer import new_baseline, write_section
from rocproxy.gate.compare import OVER_CEILING, Comparison, compare
from rocproxy.gate.counting.counts import TraceCounts, count_trace
from rocproxy.gate.output.accept import baseline_command, masking_note
from rocproxy.gate.platform import Platform, platform_of
from rocproxy.gate.verdict import Update, Verdict
from rocproxy.text import ending, plural
from rocproxy.trace import Trace
from rocproxy.trace.names import demangle
from rocproxy.trace.problems import SPARE_WHOLE_STEPS
from rocproxy.trace.steps.request import Numbers, StepRequest, StepsLike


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
    baseline = read_baseline(path, range, steps)
    verdict = Verdict("cannot_judge", path, trace.path, range=baseline.range)
    verdict = replace(verdict, notes=tuple(imported.notes(trace, ())))
    counts, reasons = _examine(trace, baseline)
    if counts is None:
        return replace(verdict, reasons=reasons)
    platform = platform_of(trace)
    accept_note = None if accept else masking_note(trace)
    accept = accept or baseline_command(str(path), trace, platform, baseline)
    verdict = replace(verdict, stack=str(platform), occurrences=counts.occurrences)
    section = imported.section_for(baseline, platform)
    if section is None:
        others = (f"It has one for: {other}." for other in baseline.sections)
        reasons = ("The baseline has no section for this platform.", *others)
        if replace(platform, simulator="eager") in baseline.sections and trace.simulated:
            reasons += ("To be judged by that, record with --sim-eager.",)
        return replace(verdict, reasons=reasons, accept=accept, accept_note=accept_note)
    if "ranks" in trace.lacks and section.ranks > 1:
        reason = "The baseline is by rank, and the trace has no ranks. Import it with --as-ranks."
        return replace(verdict, reasons=(reason,))
    lacks = trace.lacks | section.lacks
    counts = imported.narrowed(counts, lacks)
    comparison = _compare(baseline, section, counts, lacks)
    if not comparison.gated:
        reason = 'Only barriers were sent, and they are not gated. Set barriers = "gate".'
        return replace(verdict, reasons=(reason,))
    notes = [
        *counts.notes,
        *imported.notes(trace, lacks),
        *_notes(baseline, section.platform, counts, comparison),
    ]
    if platform not in baseline.sections:
        notes.append(f"Held against stack.{section.label}, whose runtime and switches may differ.")
    lacks_sites = any(change.places and not change.site for change in comparison.changes)
    if lacks_sites and not trace.imported and not trace.count("stacks"):
        notes.append("Add --stacks to see call sites.")
    can_accept = any(change.detail != OVER_CEILING for change in comparison.changes)
    return replace(
        verdict,
        status="changed" if comparison.changes else "holds",
        gated=comparison.gated,
        changes=tuple(comparison.changes),
        notes=tuple(notes),
        accept=accept if can_accept else None,
        accept_note=accept_note if can_accept else None,
    )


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
    baseline = open_baseline(path, range, steps)
    runs = []
    for trace in traces:
        counts, reasons = _examine(trace, baseline)
        if counts is None:
            raise CannotJudgeError(" ".join([*reasons, f"The trace is in {trace.path}"]))
        runs.append(counts)
    platforms = {platform_of(trace) for trace in traces}
    if len(platforms) != 1 or len({tuple(counts.ranks) for counts in runs}) != 1:
        raise CannotJudgeError(
            "A baseline needs one or more runs with the same platform and ranks."
        )
    lacks = frozenset(lack for trace in traces for lack in trace.lacks if lack in UNKNOWN_KEYS)
    if len({"symbols" in trace.lacks for trace in traces}) > 1:
        raise CannotJudgeError("Some of these traces have mangled names, and some do not.")
    runs = [imported.narrowed(counts, lacks) for counts in runs]
    platform, first = platforms.pop(), runs[0]
    old = baseline.sections.get(platform)
    section = replace(section_of(platform, runs, old), lacks=lacks)
    changes = []
    if old:
        either = lacks | old.lacks
        changes = _compare(baseline, old, imported.narrowed(first, either), either).changes
    if old and old.order and not changes:
        # The order can vary with timing, and an update that accepts nothing should change no line.
        section.order = old.order
    write_section(path, baseline, section, first.kernels)
    comparison = compare(baseline, section, first)
    return Update(
        file=path,
        stack=str(platform),
        range=baseline.range,
        occurrences=first.occurrences,
        runs=len(traces),
        counts=comparison.gated,
        new=old is None,
        changes=tuple(change for change in changes if change.detail != OVER_CEILING),
        moved=tuple(moved_counts(runs, baseline.gates_barriers(platform))),
        notes=(
            *first.notes,
            *imported.notes(traces[0], lacks),
            *_notes(baseline, platform, first, comparison),
        ),
    )


def open_baseline(file: Path, range_name: str | None, steps: "StepsLike | None") -> Baseline:
    """Read a baseline that is about to be updated, or begin one if the file is missing or empty."""
    has_content = file.exists() and file.stat().st_size
    if has_content:
        return read_baseline(file, range_name, steps)
    return new_baseline(range_name, steps)


def _examine(trace: Trace, baseline: Baseline) -> tuple[TraceCounts | None, tuple[str, ...]]:
    """Count a trace, or say why its counts would prove nothing."""
    spared = () if baseline.range is None else SPARE_WHOLE_STEPS
    faults = [problem for problem in trace.problems if problem.cause not in spared]
    reasons = [f"The trace is incomplete: {problem.message}" for problem in faults]
    if faults and {fault.cause for fault in faults} <= SPARE_WHOLE_STEPS and trace.count("ranges"):
        reasons.append("A baseline that is made with --range NAME judges the steps that are whole.")
    reasons += imported.obstacles(trace, baseline.range)
    if code := trace.returncode:
        reasons.insert(0, f"The program failed, with {ending(code)}.")
    # A program that finds no GPU usually fails too, so a failure alone does not explain an empty
    # trace, unless the GPU was simulated.
    is_explained = trace.problems or (reasons and trace.simulated)
    if not trace.count("packets") and not is_explained:
        advice = "" if trace.simulated else " On a machine without an AMD GPU, add --sim."
        reasons.append(f"The trace is empty: the program sent no packet to a GPU.{advice}")
    if reasons:
        return None, tuple(reasons)
    whole, notes = None, []
    if baseline.range is not None:
        wanted = StepRequest(baseline.range, baseline.steps or Numbers())
        found = trace.steps_of(wanted.name)
        if not (chosen := found.among(wanted.numbers)):
            lack = f"The trace has none of {wanted}."
            if not found and not trace.has_omissions:
                lack = f'The range "{wanted.name}" never ran.'
            return None, (f"{lack} {trace.explain_steps(found)}",)
        whole = chosen.only_whole()
        if reason := trace.why_no_whole_step(whole):
            return None, (reason,)
        if baseline.steps or trace.has_omissions or len(whole) < len(chosen):
            notes.append(f"Counted: {whole}.")
        if partial := len(chosen) - len(whole):
            notes.append(f"Not counted: {plural(partial, 'step')} recorded only in part.")
    counts = replace(count_trace(trace, whole, baseline.ignore), notes=tuple(notes))
    if any(counts.ranks.values()):
        return counts, ()
    if counts.ignored:
        return None, ("The patterns in `ignore` leave nothing to count.",)
    return None, (f'The range "{baseline.range}" holds no packet.',)


def _compare(
    baseline: Baseline, section: Section, counts: TraceCounts, lacks: Collection[str]
) -> Comparison:
    section = imported.narrowed_section(section, counts, lacks)
    # A kernel that was removed from the program is not in the trace to give its name.
    for by_key in (section.shared, *section.by_rank.values()):
        for group, symbol in map(split, by_key):
            if group == "kernels" and symbol not in counts.kernels:
                counts.kernels[symbol] = demangle(symbol)
    return compare(baseline, section, counts)


def _notes(
    baseline: Baseline, platform: Platform, counts: TraceCounts, comparison: Comparison
) -> Iterator[str]:
    seen = {key for by_key in counts.ranks.values() for key in by_key}
    if not baseline.gates_barriers(platform) and any(map(keys.is_barrier, seen)):
        usual = [
            n.usual
            for by_key in counts.ranks.values()
            for key, n in by_key.items()
            if key.startswith("kinds.barrier_")
        ]
        why = 'the file has barriers = "report"'
        if baseline.barriers == "auto":
            why = 'their number depends on timing here. To gate them, set barriers = "gate"'
        yield f"Barriers ({sum(usual):,}) are not gated: {why}."
    for change in comparison.ungated:
        if change.key.startswith("kinds."):
            yield f"Not gated: {change.text()}."
    for change in comparison.changes:
        if change.detail == OVER_CEILING:
            yield f"No update lifts a ceiling. To allow {change.found:,} {change.name}, edit it."
    seen |= counts.ignored
    for pattern in dict.fromkeys([*baseline.ignore, *baseline.tolerance, *baseline.ceiling]):
        has_free_names = split(pattern)[0] not in keys.KNOWN_NAMES
        if has_free_names and not any(keys.matches(pattern, key, counts.kernels) for key in seen):
            yield f'The pattern "{pattern}" matches nothing that was sent.'
