"""The occurrences of the range that a baseline counts by, and the rows that each holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.ranges import memberships, occurrences
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.tables.schema import NEVER

STEP_COLUMNS = ("process", "tid", "time")
"""What `Steps.holding` needs of a part."""

_KEPT = ["process", "rank", "kind", "tid", "start", "end"]


class Steps:
    """Numbers the occurrences by process and start. It keeps about 50 bytes for each."""

    def __init__(self, trace: Trace, name: str) -> None:
        [found] = aggregate(trace, "ranges", [_Occurrences(name)])
        rows = pd.concat(found) if found else pd.DataFrame(columns=_KEPT, dtype="Int64")
        found.clear()
        rows = rows.sort_values(["process", "start"], ignore_index=True)
        ranks = rows.pop("rank").fillna(0)
        self._rows, self._processes = rows, rows["process"].to_numpy(np.int32)
        self.starts = rows["start"].to_numpy(np.int64)
        self.ends = rows["end"].to_numpy(np.int64, na_value=NEVER)
        # The latest end among a step and the earlier ones of its process.
        self._latest_ends = pd.Series(self.ends).groupby(self._processes).cummax().to_numpy()
        by_rank = rows["start"].groupby(ranks)
        self.of_rank: dict[int, int] = dict(by_rank.size().items())  # type: ignore[arg-type]
        """The number of steps of each rank."""
        self.is_first = np.zeros(len(rows), np.bool_)
        """For each step, whether it is the first of its rank."""
        self.is_first[by_rank.idxmin().to_numpy(np.intp)] = True

    def holding(self, part: pd.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return pairs of a step's number and the position of a row that it holds."""
        process, times = part["process"].to_numpy()[0], part["time"].to_numpy()
        first, end = (self._processes.searchsorted(process, side) for side in ("left", "right"))
        end = first + self.starts[first:end].searchsorted(times.max(), "right")
        first += self._latest_ends[first:end].searchsorted(times.min())
        near = first + np.flatnonzero(self.ends[first:end] >= times.min())
        # A command from the GPU has no thread, so any range that is open in its process holds it.
        has_thread = part["tid"].notna().to_numpy()
        steps, held = [near[:0]], [near[:0]]
        for chosen in (has_thread, ~has_thread):
            if len(near) and chosen.any():
                ranges = self._rows.iloc[near]
                ranges = ranges if chosen is has_thread else ranges.assign(kind="start")
                which, rows = memberships(ranges, part if chosen.all() else part[chosen])
                steps.append(near[which])
                held.append(np.flatnonzero(chosen)[rows])
        return np.concatenate(steps), np.concatenate(held)


@dataclass(frozen=True)
class _Occurrences:
    name: str
    columns = (*_KEPT, "name", "path")

    def empty(self) -> list[pd.DataFrame]:
        return []

    def of_part(self, part: Columns) -> list[pd.DataFrame]:
        return [occurrences(part.frame, self.name)[_KEPT]]

    def merge(self, earlier: list[pd.DataFrame], later: list[pd.DataFrame]) -> list[pd.DataFrame]:
        earlier += later
        return earlier
