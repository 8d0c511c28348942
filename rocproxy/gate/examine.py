"""Says why a trace's counts would prove nothing, or else counts it."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from rocproxy.analysis.counts import COUNTED_TABLES
from rocproxy.analysis.summary.failure import simulator_advice
from rocproxy.gate import blind_spots
from rocproxy.gate.baseline import Baseline
from rocproxy.gate.counting.counts import TraceCounts, count_trace
from rocproxy.text import ending, plural
from rocproxy.trace import Trace
from rocproxy.trace.problems import SPARE_WHOLE_STEPS
from rocproxy.trace.steps.request import Numbers, StepRequest


class UnsoundError(Exception):
    """A trace cannot be judged. The arguments are the reasons, as sentences."""


def is_empty(trace: Trace) -> bool:
    """Say whether a trace has no packet, copy or rocSHMEM command."""
    return not any(map(trace.count, COUNTED_TABLES))


def require_sound(trace: Trace, baseline: Baseline) -> None:
    """Raise UnsoundError unless the program ran to its end, and the trace has what it sent."""
    if reasons := [*_faults(trace, baseline)]:
        raise UnsoundError(*reasons)


def _faults(trace: Trace, baseline: Baseline) -> Iterator[str]:
    spared = () if baseline.range is None else SPARE_WHOLE_STEPS
    faults = [problem for problem in trace.problems if problem.cause not in spared]
    if code := trace.returncode:
        yield f"The program failed, with {ending(code)}."
        if advice := simulator_advice(trace):
            yield advice
    elif code is None and not trace.imported:
        yield "It is unknown how the program ended, so it may have been cut short."
    if trace.imported and len(errors := trace.queues["error"].dropna()):
        yield f"The program failed. {errors.iloc[0]}"
    yield from (f"The trace is incomplete: {problem.message}" for problem in faults)
    if faults and {fault.cause for fault in faults} <= SPARE_WHOLE_STEPS and trace.count("ranges"):
        yield "A baseline that is made with --range NAME judges the steps that are whole."
    yield from blind_spots.obstacles(trace, baseline.range)
    # A program that finds no GPU usually fails too, so a failure alone does not explain an empty
    # trace, unless the GPU was simulated.
    is_explained = trace.problems or (code != 0 and trace.simulated)
    if is_empty(trace) and not is_explained:
        advice = "" if trace.simulated else " On a machine without an AMD GPU, add --sim."
        yield f"The trace is empty: the program sent no packet to a GPU.{advice}"


def count(trace: Trace, baseline: Baseline, lacks: Collection[str]) -> TraceCounts:
    """Count what a baseline is for. Raises UnsoundError if that is nothing."""
    if baseline.range is None:
        counts = count_trace(trace, None, baseline.ignore, lacks)
    else:
        counts = _count_whole_steps(trace, baseline, baseline.range, lacks)
    if any(own.observed for own in counts.ranks.values()):
        return counts
    if counts.ignored:
        raise UnsoundError("The patterns in `ignore` leave nothing to count.")
    if baseline.range is None:
        raise UnsoundError("The trace holds nothing that the baseline can count.")
    raise UnsoundError(f'The range "{baseline.range}" holds no packet.')


def _count_whole_steps(
    trace: Trace, baseline: Baseline, name: str, lacks: Collection[str]
) -> TraceCounts:
    """Count the steps that were recorded whole, with notes on them if they are not all."""
    numbers = baseline.steps
    wanted, found = StepRequest(name, numbers or Numbers()), trace.steps_of(name)
    if not (chosen := found.among(wanted.numbers)):
        lack = f"The trace has none of {wanted}."
        if not found and not trace.has_omissions:
            lack = f'The range "{name}" never ran.'
        raise UnsoundError(f"{lack} {trace.explain_steps(found)}")
    whole = chosen.only_whole()
    if reason := trace.why_no_whole_step(whole):
        raise UnsoundError(reason)
    notes = []
    if numbers or trace.has_omissions or len(whole) < len(chosen):
        notes.append(f"Counted: {whole}.")
    if partial := len(chosen) - len(whole):
        notes.append(f"Not counted: {plural(partial, 'step')} recorded only in part.")
    counts = count_trace(trace, whole, baseline.ignore, lacks)
    return replace(counts, notes=tuple(notes), has_all_steps=not (trace.has_omissions or partial))
