"""Counts `copies` for the rules."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from rocproxy.analysis.findings.finding import Spot
from rocproxy.analysis.findings.tally import Example, PatternTally
from rocproxy.trace.compute.columns import Columns

_TINY_BYTES = 8192  # HIP's copy kernels move at most this much with a tiny grid


@dataclass(frozen=True)
class CopySurvey:
    """The Aggregate of `copies`: a PatternTally for each process."""

    windows: dict[int | None, dict[Hashable, tuple[int, int]]]
    """For each process, named spans of time. The copies in each are counted under its name."""
    texts: Sequence[str]
    """Which of `range` and `site` an example can have."""

    @property
    def columns(self) -> Sequence[str]:
        """The columns that `of_part` needs."""
        return ["process", "time", "bytes", *self.texts]

    def empty(self) -> dict[int, PatternTally]:
        """Return the state of no rows."""
        return {}

    def of_part(self, part: Columns) -> dict[int, PatternTally]:
        """Return the state of one part."""
        if not len(part):
            return {}
        process, times, sizes = part.process, part.numbers("time"), part.numbers("bytes", -1)
        tiny = np.flatnonzero((sizes >= 0) & (sizes <= _TINY_BYTES))
        tally = PatternTally()
        tally.counts.update(async_copies=len(part), sized=int((sizes >= 0).sum()), tiny=len(tiny))
        for name, (first, last) in self.windows.get(process, {}).items():
            tally.counts[name] = int(np.count_nonzero((times >= first) & (times <= last)))
        if len(tiny):
            row = int(tiny[len(tiny) // 2])  # the first ones often belong to the start-up
            known = {name: part.texts(name).at(row) for name in self.texts}
            time = int(times[row])
            spot = Spot(start=time, end=time, range=known.get("range"), site=known.get("site"))
            tally.offer("tiny", Example(len(tiny), spot))
        return {process: tally}

    def merge(
        self, earlier: dict[int, PatternTally], later: dict[int, PatternTally]
    ) -> dict[int, PatternTally]:
        """Join the states of adjacent runs of parts."""
        for process, tally in later.items():
            earlier.setdefault(process, PatternTally()).add(tally)
        return earlier
