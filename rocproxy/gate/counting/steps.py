"""The steps that a baseline counts by, in one row of numbers over all processes."""

from collections import Counter

import numpy as np

from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files.step_spans import Positions, StepSpans
from rocproxy.trace.steps.found import Steps

STEP_COLUMNS = ("process", "tid", "time")
"""What `CountedSteps.holding` needs of a part."""


class CountedSteps:
    """The chosen steps, by process and start."""

    def __init__(self, steps: Steps) -> None:
        self._of_process: dict[int, tuple[int, StepSpans]] = {}
        self.of_rank: Counter[int] = Counter()
        """The number of steps of each rank."""
        earliest: dict[int, list[tuple[int, int]]] = {}
        for process, own in steps.processes.items():
            if own.chosen.any():
                position, spans = self.of_rank.total(), own.chosen_spans()
                self._of_process[process] = position, spans
                self.of_rank[own.rank] += len(spans.starts)
                earliest.setdefault(own.rank, []).append((spans.starts[0], position))
        every = [StepSpans(), *(spans for _, spans in self._of_process.values())]
        self.starts = np.concatenate([spans.starts for spans in every])
        self.ends = np.concatenate([spans.ends for spans in every])
        self.is_first = np.zeros(len(self.starts), np.bool_)
        """For each step, whether it is the first of its rank."""
        self.is_first[[min(firsts)[1] for firsts in earliest.values()]] = True

    def holding(self, part: Columns, table: str) -> tuple[Positions, Positions]:
        """Return pairs of positions: of a step, and of a row that it holds."""
        position, spans = self._of_process.get(part.process, (0, StepSpans()))
        steps, rows = spans.pairs(part, table)
        return position + steps, rows
