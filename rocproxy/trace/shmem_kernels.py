"""Ties rocSHMEM's commands to kernels. An element names no kernel, so this goes by time alone."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace.compute import workers
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files import parts
from rocproxy.trace.files.listing import Part
from rocproxy.trace.tables.schema import NEVER

_SCHEMA = parts.select(
    "packets",
    ["process", "queue", "index", "time", "start", "end", "kind", "origin", "barrier", "kernel"],
)

_PARTS_IN_A_TASK = 16

_Integers = NDArray[np.int64]


class _Kernels:
    """When the program's own kernels in a part ran.

    A kernel without GPU times may have run at any moment from when it was sent until the next timed
    kernel with the barrier bit started. For each queue, `later` has the first such start in the
    parts after this one.
    """

    def __init__(self, part: Part, later: dict[int, int]) -> None:
        rows = part.columns(_SCHEMA)
        own = rows.texts("kind").among("dispatch") & ~rows.texts("origin").among("runtime")
        self.rows: Columns = rows.where(own)
        self.timed, starts = self.rows.known("end"), self.rows.numbers("start", NEVER)
        self.starts = np.where(starts == NEVER, self.rows.numbers("time"), starts)
        self.ends = self.rows.numbers("end").copy()
        self.barriers: dict[int, int] = {}  # the part's entries for `later`, in the parts before
        queues, bars = self.rows.numbers("queue"), self.rows.numbers("barrier") & (starts != NEVER)
        for queue in np.unique(queues).tolist():
            ours = queues == queue
            barriers, untimed = np.flatnonzero(ours & bars), np.flatnonzero(ours & ~self.timed)
            bounds = np.append(starts[barriers], later.get(queue, NEVER))
            self.ends[untimed] = bounds[barriers.searchsorted(untimed)]
            self.barriers[queue] = int(bounds[0])

    def running(self, times: _Integers) -> tuple[_Integers, _Integers]:
        """Return how many ran at each time and, if one did, its row."""
        # Add up the rows that have started, and subtract those that have ended. Where only one
        # kernel runs, that leaves its row.
        counts, rows = _until(self.starts, times) - _until(self.ends, times)
        return counts, rows


def _until(edges: _Integers, times: _Integers) -> _Integers:
    """Return how many edges there were up to each time, and the sum of their positions."""
    order = np.argsort(edges, kind="stable")
    counts = edges[order].searchsorted(times, "right")
    return np.stack([counts, np.r_[0, order.cumsum()][counts]])


class _Stretch(NamedTuple):
    """The times between which a part's kernels ran, and what `_Kernels` takes."""

    start: int
    end: int
    part: Part
    later: dict[int, int]


class _Outline(NamedTuple):
    """What a part tells by itself. Kernels in `open_queues` may end at a later part's barrier."""

    process: int
    start: int
    end: int
    barriers: dict[int, int]
    open_queues: list[int]


def _outlines(task: Sequence[Part]) -> list[_Outline | None]:
    return [_outline(_Kernels(part, {})) for part in task]


def _outline(kernels: _Kernels) -> _Outline | None:
    if not len(kernels.rows):
        return None
    is_open = kernels.ends == NEVER
    start, end = int(kernels.starts.min()), int(kernels.ends[~is_open].max(initial=0))
    open_queues = np.unique(kernels.rows.numbers("queue")[is_open]).tolist()
    return _Outline(kernels.rows.process, start, end, kernels.barriers, open_queues)


class KernelTies:
    """Knows which parts of `packets` have kernels at which times, and reads them when asked."""

    def __init__(self, packets: Sequence[Part], scheduler: str | None = None) -> None:
        self._stretches: defaultdict[int, list[_Stretch]] = defaultdict(list)
        later: dict[int, int] = {}
        tasks = workers.runs_of(packets, _PARTS_IN_A_TASK)
        outlines = [one for some in workers.run(_outlines, tasks, scheduler) for one in some]
        for part, outline in zip(reversed(packets), reversed(outlines), strict=True):
            if outline is None:
                continue
            its_own = {queue: later.get(queue, NEVER) for queue in outline.barriers}
            end = max([outline.end, *(its_own[queue] for queue in outline.open_queues)])
            self._stretches[outline.process].append(_Stretch(outline.start, end, part, its_own))
            later |= {queue: start for queue, start in outline.barriers.items() if start != NEVER}

    def columns(self, shmem: pd.DataFrame) -> pd.DataFrame:
        """Return each device command's kernel, where exactly one kernel was running at its time."""
        size, times = len(shmem), shmem["time"].to_numpy()
        running, timed = np.zeros(size, np.int64), np.zeros(size, np.bool_)
        names, places = np.full(size, None), np.zeros((2, size), np.int64)
        on_device = (shmem["source"] == "device").to_numpy()
        processes = shmem["process"].to_numpy()
        for process in self._stretches.keys() & set(pd.unique(processes).tolist()):
            ours = np.flatnonzero(on_device & (processes == process))
            ours = ours[np.argsort(times[ours], kind="stable")]
            rising = times[ours]
            for start, end, part, later in self._stretches[process]:
                if not len(near := ours[slice(*rising.searchsorted((start, end)))]):
                    continue
                kernels = _Kernels(part, later)
                counts, rows = kernels.running(times[near])
                running[near] += counts
                near, rows = near[counts == 1], rows[counts == 1]
                codes, known = kernels.rows.texts("kernel")
                timed[near], names[near] = (
                    kernels.timed[rows],
                    np.array([*known, None])[codes[rows]],
                )
                places[:, near] = [kernels.rows.numbers(one)[rows] for one in ("queue", "index")]
        untied = (running != 1) | ~timed
        names[untied] = None
        queues, indices = (pd.arrays.IntegerArray(values, untied.copy()) for values in places)
        columns = {"kernel": pd.Categorical(names), "kernel_queue": queues, "kernel_index": indices}
        return pd.DataFrame(columns, shmem.index)
