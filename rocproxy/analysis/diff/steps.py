"""Narrows traces to the steps that can be compared: those of which nothing was left out."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from rocproxy.errors import TraceError
from rocproxy.trace import Trace
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.files.step_spans import Integers
from rocproxy.trace.steps.found import UNKNOWN, ProcessSteps, Steps


def comparable_steps(traces: Sequence[Trace]) -> tuple[list[Trace], list[str]]:
    """Return two traces, or one whose ranks are to be compared, and notes on their steps.

    A step that one side has only in part, or may have run unrecorded, is left out of both.
    """
    selections = [trace.selection for trace in traces if trace.selection is not None]
    if not selections:
        names = {trace.recorded_steps.name for trace in traces if trace.recorded_steps}
        if len(names) != 1:
            return [*traces], [*_advice(traces)]
        return comparable_steps([trace.select(*names) for trace in traces])
    if len(selections) != len(traces) or len({steps.name for steps in selections}) != 1:
        raise TraceError("To compare steps, choose those of the same range in both traces.")
    whole = [steps.only_whole() for steps in selections]
    for trace, steps in zip(traces, whole, strict=True):
        if reason := trace.why_no_whole_step(steps):
            raise TraceError(f"Cannot compare {trace.path}. {reason}")

    # The numbers to which each rank is held. Among ranks, all are held to the same.
    by_rank = len(traces) > 1 and _has_ranks(whole)
    limits: dict[int, list[Integers]] = {}
    for trace, steps in zip(traces, whole, strict=True):
        for process, own in steps.processes.items():
            if trace.omissions(process).has_any:
                limits.setdefault(own.rank if by_rank else 0, []).append(own.numbers[own.chosen])
    shared = {rank: reduce(np.intersect1d, numbers) for rank, numbers in limits.items()}
    if all(len(numbers) and numbers[0] != UNKNOWN for numbers in shared.values()):
        kept = [steps.where(partial(_is_shared, shared, by_rank)) for steps in whole]
    else:
        kept = whole
    if kept is whole or not all(kept):
        # They were recorded at different times, so compare equally many.
        sizes = (int(own.chosen.sum()) for steps in whole for own in steps.processes.values())
        fewest = min(size for size in sizes if size)
        kept = [steps.where(lambda own: own.chosen.cumsum() <= fewest) for steps in whole]
    narrowed = [trace.with_steps(steps) for trace, steps in zip(traces, kept, strict=True)]
    return narrowed, [_note(kept, bool(limits))]


def _has_ranks(sides: Sequence[Steps]) -> bool:
    return all(len({own.rank for own in steps.processes.values()}) > 1 for steps in sides)


def _is_shared(shared: dict[int, Integers], by_rank: bool, own: ProcessSteps) -> Mask:
    numbers = shared.get(own.rank if by_rank else 0)
    return own.chosen if numbers is None else np.isin(own.numbers, numbers)


def _note(sides: Sequence[Steps], has_omissions: bool) -> str:
    first, last = sides[0].which(), sides[-1].which()
    compared = first if first == last else f"{first} in A and {last} in B"
    why = " A step that was not recorded whole is left out." if has_omissions else ""
    return f'Compared: {compared}, of the range "{sides[0].name}".{why}'


def _advice(traces: Sequence[Trace]) -> list[str]:
    if any(trace.count("ranges") and trace.has_omissions for trace in traces):
        return ["Add --range NAME to compare the steps that were recorded whole."]
    return []
