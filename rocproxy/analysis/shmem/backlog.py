"""How many of a ring's commands were waiting at each pickup, including the one picked up.

A command may still wait when a later part begins. A first reading notes between which times each
part's last commands were submitted. A part then reads again just the earlier parts whose submits
fall among its pickups, which are few, because commands are submitted in the order of their pickups.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.shmem_counts import PE_COLUMNS, pes_of
from rocproxy.analysis.statistics import Integers
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import runs_by
from rocproxy.trace.files import parts
from rocproxy.trace.files.listing import Part
from rocproxy.trace.tables.schema import NEVER

_COLUMNS = (*PE_COLUMNS, "queue", "time", "start")


class _Commands(NamedTuple):
    """Aligned arrays. A command that was never submitted has the start NEVER."""

    queues: Integers
    times: Integers
    starts: Integers

    @classmethod
    def of(cls, part: Columns, lacking_times: Collection[int]) -> "_Commands":
        """Return the rows that were in a ring. In `lacking_times`, a null may be a lost time."""
        in_ring = part.known("queue")
        times, starts = part.numbers("time")[in_ring], part.numbers("start", NEVER)[in_ring]
        if part.process in lacking_times:
            starts = np.where(starts == NEVER, times, starts)
        return cls(part.numbers("queue")[in_ring], times, starts)

    def by_ring(self) -> Iterator[tuple[int, Integers, Integers]]:
        """Yield each ring, its pickups and its sorted submits."""
        if not len(self.queues):
            return
        order, firsts = runs_by(self.queues)
        for rows in np.split(np.arange(len(self.queues)) if order is None else order, firsts[1:]):
            yield int(self.queues[rows[0]]), self.times[rows], np.sort(self.starts[rows])


class _Leftovers(NamedTuple):
    """The commands of a part that still waited at its last pickup, counted by ring."""

    submitted: Counter[int]
    first: int
    last: int
    unsubmitted: Counter[int]


@dataclass(frozen=True)
class _LeftoverFinder:
    lacking_times: Collection[int]
    columns = ("process", "queue", "time", "start")

    def empty(self) -> dict[Path | None, _Leftovers]:
        return {}

    def of_part(self, part: Columns) -> dict[Path | None, _Leftovers]:
        queues, times, starts = _Commands.of(part, self.lacking_times)
        never = starts == NEVER
        later = (starts >= times.max(initial=0)) & ~never
        first, last = int(starts[later].min(initial=NEVER)), int(starts[later].max(initial=-1))
        counts = Counter(queues[later].tolist()), Counter(queues[never].tolist())
        return {part.path: _Leftovers(counts[0], first, last, counts[1])}

    def merge(
        self, earlier: dict[Path | None, _Leftovers], later: dict[Path | None, _Leftovers]
    ) -> dict[Path | None, _Leftovers]:
        earlier |= later
        return earlier


class _Ring(NamedTuple):
    commands: int = 0
    total: int = 0
    peak: int = 0
    unsubmitted: int = 0


Rings = dict[tuple[int, int, int], _Ring]
"""By PE, ring and process."""


class Backlog:
    """The aggregate that gives Rings."""

    columns = _COLUMNS

    def __init__(self, trace: Trace) -> None:
        rows = trace.rows("processes", ["process", "lost_shmem_times"])
        self._lacking_times = {row["process"] for row in rows if row["lost_shmem_times"]}
        by_process: defaultdict[int | None, list[Part]] = defaultdict(list)
        for part in trace.parts("shmem"):
            by_process[part.process].append(part)
        followed = [part for own in by_process.values() for part in own[:-1]]
        [found] = aggregate(trace, "shmem", [_LeftoverFinder(self._lacking_times)], only=followed)
        # A part's position among those of its process, and what each of those leaves waiting.
        self._earlier: dict[Path | None, tuple[int, list[tuple[Part, _Leftovers]]]] = {}
        for own in by_process.values():
            leftovers = [(part, found[part.path]) for part in own[:-1]]
            self._earlier |= {part.path: (at, leftovers) for at, part in enumerate(own)}

    def empty(self) -> Rings:
        return {}

    def of_part(self, part: Columns) -> Rings:
        commands, pe = _Commands.of(part, self._lacking_times), int(pes_of(part).max())
        if not len(commands.times):
            return {}
        throughout, submits = self._carried_into(part.path, commands.times)
        rings = self.empty()
        for queue, times, starts in commands.by_ring():
            depths = throughout[queue] + np.arange(1, len(times) + 1) - starts.searchsorted(times)
            for earlier in submits[queue]:
                depths += len(earlier) - earlier.searchsorted(times)
            never = int(np.count_nonzero(starts == NEVER))
            ring = _Ring(len(times), int(depths.sum()), int(depths.max()), never)
            rings[pe, queue, part.process] = ring
        return rings

    def merge(self, earlier: Rings, later: Rings) -> Rings:
        for key, more in later.items():
            ring = earlier.get(key, _Ring())
            earlier[key] = _Ring(
                ring.commands + more.commands,
                ring.total + more.total,
                max(ring.peak, more.peak),
                ring.unsubmitted + more.unsubmitted,
            )
        return earlier

    def _carried_into(
        self, path: Path | None, times: Integers
    ) -> tuple[Counter[int], defaultdict[int, list[Integers]]]:
        """Return by ring how many earlier commands wait at all `times`, and the others' submits."""
        throughout: Counter[int] = Counter()
        submits: defaultdict[int, list[Integers]] = defaultdict(list)
        position, leftovers = self._earlier[path]
        first, last = int(times.min()), int(times.max())
        for part, left in leftovers[:position]:
            if left.first < last and left.last >= first:
                rows = part.columns(parts.select("shmem", _LeftoverFinder.columns))
                for queue, _, starts in _Commands.of(rows, self._lacking_times).by_ring():
                    submits[queue].append(starts)
                continue
            if left.unsubmitted:
                throughout.update(left.unsubmitted)
            if left.first >= last:
                throughout.update(left.submitted)
        return throughout, submits


def rings_table(rings: Rings) -> pd.DataFrame:
    """Return `ShmemSummary.rings`."""
    rows = [
        (pe, queue, ring.commands, round(ring.total / ring.commands), ring.peak, ring.unsubmitted)
        for (pe, queue, _), ring in rings.items()
    ]
    columns = ["pe", "queue", "commands", "mean_backlog", "peak_backlog", "unsubmitted"]
    table = pd.DataFrame(rows, columns=columns, dtype="int64")
    return table.sort_values(["pe", "queue"], ignore_index=True)
