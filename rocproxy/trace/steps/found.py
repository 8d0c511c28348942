"""The steps that a trace has of one range."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rocproxy.text import plural
from rocproxy.trace.compute import workers
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.files import parts
from rocproxy.trace.files.listing import Part
from rocproxy.trace.files.step_spans import Integers, StepSpans
from rocproxy.trace.steps.request import Numbers, in_runs
from rocproxy.trace.tables.schema import NEVER

UNKNOWN = -1
"""Stands for a number, or a value of `whole`, that the trace does not tell."""

_PARTS_A_TASK = 16
_READ = parts.select(
    "ranges",
    "process rank id kind name path tid start end number path_number whole".split(),  # noqa: SIM905
)
_STEP = np.dtype(
    [
        *((name, "i8") for name in ("id", "start", "end", "number")),
        *((name, "i4") for name in ("process", "rank", "tid")),
        ("whole", "i1"),
    ]
)


@dataclass(frozen=True)
class Omissions:
    """What a process left out on request."""

    has_any: bool
    has_ranges: bool
    kept_from: int
    """--keep-last has dropped rows up to this time."""


@dataclass(frozen=True, eq=False)
class ProcessSteps:
    """The steps of one process, in the order of their start. It keeps about 45 bytes for each."""

    rank: int
    """0 for a program without a launcher."""
    ids: Integers
    numbers: Integers
    spans: StepSpans
    whole: Mask
    """Whether nothing of a step was left out on request."""
    chosen: Mask

    def narrowed(self, kept: Mask) -> "ProcessSteps":
        """Return the same steps, with fewer of them chosen."""
        return replace(self, chosen=self.chosen & kept)

    def chosen_spans(self) -> StepSpans:
        """Return what tells the rows of the chosen steps."""
        spans, chosen = self.spans, self.chosen
        starts, ends = spans.starts[chosen], spans.ends[chosen]
        begun = starts.searchsorted(spans.ends, "right")
        overlaps = begun > np.sort(ends).searchsorted(spans.starts)
        passed_over = self.ids[overlaps & ~chosen]
        return StepSpans(starts, ends, spans.owners[chosen], spans.steppers, passed_over)


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps of the range `name` in each process that has any, of which some are chosen."""

    name: str
    processes: Mapping[int, ProcessSteps]

    def __len__(self) -> int:
        return sum(int(own.chosen.sum()) for own in self.processes.values())

    def __str__(self) -> str:
        return f'{self.which()} of "{self.name}"'

    def which(self) -> str:
        """Return "steps 40:50", or "10 steps" if their numbers are unknown."""
        numbers = self.numbers()
        return f"steps {in_runs(numbers)}" if numbers else plural(len(self), "step")

    def where(self, is_kept: Callable[[ProcessSteps], Mask]) -> "Steps":
        """Narrow the choice in each process."""
        narrowed = {process: own.narrowed(is_kept(own)) for process, own in self.processes.items()}
        return Steps(self.name, narrowed)

    def among(self, numbers: Numbers) -> "Steps":
        """Narrow the choice to some numbers."""
        if numbers == Numbers():  # which also holds the steps whose number is unknown
            return self
        return self.where(lambda own: (own.numbers >= numbers.first) & (own.numbers < numbers.end))

    def only_whole(self) -> "Steps":
        """Narrow the choice to the steps of which nothing was left out."""
        return self.where(lambda own: own.whole)

    def numbers(self) -> list[int]:
        """Return the known numbers of the steps that any process has chosen."""
        chosen = [own.numbers[own.chosen] for own in self.processes.values()]
        found = np.unique(np.concatenate([[UNKNOWN], *chosen]))
        return [*found[1:].tolist()]


def find_steps(
    name: str, ranges: Sequence[Part], omissions: Callable[[int], Omissions], scheduler: str | None
) -> Steps:
    """Read the steps of a range from the parts of `ranges`, and choose them all."""
    tasks = workers.runs_of(ranges, _PARTS_A_TASK)
    rows = np.concatenate(
        [np.empty(0, _STEP), *workers.run(partial(_read, name), tasks, scheduler)]
    )
    rows = rows[np.lexsort([rows["id"], rows["start"], rows["process"]])]
    processes, firsts = np.unique(rows["process"], return_index=True)
    found = zip(processes.tolist(), np.split(rows, firsts)[1:], strict=True)
    return Steps(name, {one: _of_process(own, omissions(one)) for one, own in found})


def _read(name: str, task: Sequence[Part]) -> np.ndarray:
    found = []
    for part in task:
        rows = part.columns(_READ)
        kinds, is_named = rows.texts("kind"), rows.texts("name").among(name)
        at = np.flatnonzero((is_named | rows.texts("path").among(name)) & ~kinds.among("mark"))
        steps = np.empty(len(at), _STEP)
        for column in ("id", "start", "process", "rank"):
            steps[column] = rows.numbers(column)[at]
        steps["end"] = rows.numbers("end", NEVER)[at]
        steps["tid"] = np.where(kinds.among("push"), rows.numbers("tid"), 0)[at]
        by_name, by_path = (rows.numbers(one, UNKNOWN)[at] for one in ("number", "path_number"))
        steps["number"] = np.where(is_named[at], by_name, by_path)
        steps["whole"] = np.where(rows.known("whole")[at], rows.numbers("whole")[at], UNKNOWN)
        found.append(steps)
    return np.concatenate(found)


def _of_process(rows: np.ndarray, omissions: Omissions) -> ProcessSteps:
    starts, ends, tids = rows["start"].copy(), rows["end"].copy(), rows["tid"].astype(np.int64)
    if not omissions.has_ranges:
        numbers = np.arange(len(rows))
    elif (rows["number"] == UNKNOWN).any():
        numbers = np.full(len(rows), UNKNOWN)
    else:  # The collector may have met the steps of different threads out of order.
        numbers = np.sort(rows["number"])
    whole = np.where(rows["whole"] == UNKNOWN, not omissions.has_any, rows["whole"] == 1)
    whole &= starts > omissions.kept_from
    pushed = tids != 0
    if not _are_side_by_side(starts[pushed], ends[pushed], tids[pushed]):
        tids = np.zeros_like(tids)
    spans = StepSpans(starts, ends, tids, np.unique(tids[tids != 0]))
    rank, everything = int(rows["rank"][0]), np.ones(len(rows), np.bool_)
    return ProcessSteps(rank, rows["id"].copy(), numbers, spans, whole, everything)


def _are_side_by_side(starts: Integers, ends: Integers, tids: Integers) -> bool:
    """Say whether a thread begins a step while another thread is in one."""
    return bool(((starts[1:] < np.maximum.accumulate(ends)[:-1]) & (tids[1:] != tids[:-1])).any())
