"""The steps that a baseline counts by, and the gaps between them, numbered over all processes."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from rocproxy.gate.keys import BETWEEN
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files.step_spans import Integers, Positions, StepSpans
from rocproxy.trace.steps.found import ProcessSteps, Steps

_SPAN = np.dtype(
    [*((name, "i8") for name in ("start", "end", "owner", "ordinal")), ("is_gap", "?")]
)


class CountedSteps:
    """The chosen steps and their gaps, by process and start. Both are called spans.

    The steps of a process, or of a thread where threads run steps side by side, have ordinals. The
    first has 0 and warms up. So does the gap after it, which is left out.
    """

    def __init__(self, steps: Steps, has_gaps: bool) -> None:
        self._of_process: dict[int, tuple[int, StepSpans]] = {}
        every, ranks, position = [np.empty(0, _SPAN)], [np.empty(0, np.int64)], 0
        for process, own in steps.processes.items():
            if own.chosen.any():
                spans = np.concatenate([*_spans_of(own, has_gaps)])
                spans = spans[np.argsort(spans["start"], kind="stable")]
                starts, ends, owners = (spans[name].copy() for name in ("start", "end", "owner"))
                held = StepSpans(starts, ends, owners, own.spans.steppers)
                self._of_process[process] = position, held
                every.append(spans)
                ranks.append(np.full(len(spans), own.rank))
                position += len(spans)
        spans, rank = np.concatenate(every), np.concatenate(ranks)
        self.starts, self.ends, self.ordinals, self.is_gap = (
            spans[name].copy() for name in ("start", "end", "ordinal", "is_gap")
        )
        # A rank whose processes have one step each still needs a first.
        for lacking in np.setdiff1d(rank, rank[self.ordinals == 0]):
            its = np.flatnonzero(rank == lacking)
            self.ordinals[its[self.starts[its].argmin()]] = 0
        self.firsts = Counter(rank[self.ordinals == 0].tolist())
        """The number of first steps of each rank."""
        self.later = {
            "": Counter(rank[(self.ordinals > 0) & ~self.is_gap].tolist()),
            BETWEEN: Counter(rank[self.is_gap].tolist()),
        }
        """The number of later steps, and of gaps, of each rank."""

    def holding(self, part: Columns, table: str) -> tuple[Positions, Positions]:
        """Return pairs of positions: of a span, and of a row that it holds."""
        position, own = self._of_process.get(part.process, (0, StepSpans()))
        spans, rows = own.pairs(part, table)
        spans = spans + position
        # One thread's gap can lie within another's step, which then has a helper's work.
        is_in_step = np.zeros(len(part), np.bool_)
        is_in_step[rows[~self.is_gap[spans]]] = True
        kept = ~(self.is_gap[spans] & is_in_step[rows])
        return spans[kept], rows[kept]


def _spans_of(own: ProcessSteps, has_gaps: bool) -> Iterator[np.ndarray]:
    for owner in np.unique(own.spans.owners).tolist():
        lane = np.flatnonzero(own.spans.owners == owner)
        starts, ends, chosen = own.spans.starts[lane], own.spans.ends[lane], own.chosen[lane]
        ordinals = chosen.cumsum() - 1 + (chosen.sum() == 1)
        yield _spans(starts, ends, owner, ordinals, is_gap=False)[chosen]
        if has_gaps:
            are_neighbours = chosen[:-1] & chosen[1:] & (ordinals[:-1] > 0)
            if owner == 0:  # A pause may have left out whole steps.
                are_neighbours &= np.diff(own.numbers[lane]) == 1
            after = np.minimum(np.maximum.accumulate(ends)[:-1], starts[1:]) + 1
            yield _spans(after, starts[1:] - 1, owner, ordinals[:-1], is_gap=True)[are_neighbours]


def _spans(
    starts: Integers, ends: Integers, owner: int, ordinals: Integers, is_gap: bool
) -> np.ndarray:
    spans = np.empty(len(starts), _SPAN)
    spans["start"], spans["end"], spans["owner"] = starts, ends, owner
    spans["ordinal"], spans["is_gap"] = ordinals, is_gap
    return spans
