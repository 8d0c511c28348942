"""Counts `copies` for the rules."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rocproxy.analysis.findings.call_survey import Action
from rocproxy.analysis.findings.finding import MANY, Spot
from rocproxy.analysis.findings.rows import TINY_BYTES
from rocproxy.analysis.findings.tally import Example, PatternTally
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups

_ACTIONS = {
    "host_to_device": Action.UPLOAD,
    "device_to_host": Action.READ_BACK,
    "device_to_device": Action.MOVE,
}
_PITCHED = re.compile(r"Memcpy\w*[23]D(?!Batch)")


class Split(NamedTuple):
    """The key of the copies that came from one line's 2D or 3D calls.

    It has an example only if a single call became many copies.
    """

    api: str
    site: str | None


@dataclass(frozen=True)
class CopySurvey:
    """The Aggregate of `copies`: a PatternTally for each process."""

    windows: dict[int | None, dict[Hashable, tuple[int, int]]]
    """For each process, named spans of time. The copies in each are counted under its name."""
    texts: Sequence[str]
    """Which of `range` and `site` an example can have."""
    with_calls: bool = False

    @property
    def columns(self) -> Sequence[str]:
        """The columns that `of_part` needs."""
        calls = ["call", "api"] if self.with_calls else []
        return ["process", "time", "bytes", "direction", *self.texts, *calls]

    def empty(self) -> dict[int, PatternTally]:
        """Return the state of no rows."""
        return {}

    def of_part(self, part: Columns) -> dict[int, PatternTally]:
        """Return the state of one part."""
        if not len(part):
            return {}
        process, times, sizes = part.process, part.numbers("time"), part.numbers("bytes", -1)
        tiny = np.flatnonzero((sizes >= 0) & (sizes <= TINY_BYTES))
        tally = PatternTally()
        tally.counts.update(async_copies=len(part), sized=int((sizes >= 0).sum()), tiny=len(tiny))
        for name, (first, last) in self.windows.get(process, {}).items():
            tally.counts[name] = int(np.count_nonzero((times >= first) & (times <= last)))
        if len(tiny):
            row = int(tiny[len(tiny) // 2])  # the first ones often belong to the start-up
            tally.offer("tiny", Example(len(tiny), self._spot(part, row)))
            for direction, action in _ACTIONS.items():
                tally.counts["tiny", action] = int(
                    part.texts("direction").among(direction)[tiny].sum()
                )
        if self.with_calls:
            apis = part.texts("api")
            if (pitched := apis.among(*filter(_PITCHED.search, apis.names))).any():
                self._count_splits(part.where(pitched), tally)
        return {process: tally}

    def _count_splits(self, copies: Columns, tally: PatternTally) -> None:
        lines = Groups(copies, ["api", "site"] if "site" in self.texts else ["api"])
        keys = [Split(api, site[0] if site else None) for api, *site in lines.labels()]
        tally.counts.update(dict(zip(keys, lines.sizes.tolist(), strict=True)))
        calls, firsts, pieces = np.unique(
            copies.numbers("call", -1), return_index=True, return_counts=True
        )
        many, codes = (pieces >= MANY) & (calls >= 0), lines.codes()
        for row, count in zip(firsts[many].tolist(), pieces[many].tolist(), strict=True):
            key = keys[codes[row]]
            tally.offer(key, Example(count, replace(self._spot(copies, row), api=key.api)))

    def _spot(self, part: Columns, row: int) -> Spot:
        known = {name: part.texts(name).at(row) for name in self.texts}
        time = int(part.numbers("time")[row])
        return Spot(start=time, end=time, range=known.get("range"), site=known.get("site"))

    def merge(
        self, earlier: dict[int, PatternTally], later: dict[int, PatternTally]
    ) -> dict[int, PatternTally]:
        """Join the states of adjacent runs of parts."""
        for process, tally in later.items():
            earlier.setdefault(process, PatternTally()).add(tally)
        return earlier
