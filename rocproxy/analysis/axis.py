"""The time axis that all reports and exports of a trace share. It starts when recording began."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from rocproxy.analysis.statistics import Integers
from rocproxy.errors import TraceError
from rocproxy.trace import Trace, load
from rocproxy.trace.clocks import clock_offsets
from rocproxy.trace.files import parts
from rocproxy.trace.reader import extreme_times

Window = tuple[int | None, int | None]


def process_starts(trace: Trace) -> dict[int, int]:
    """Return when each process started or, as an import does not tell, when its rows do."""
    if not trace.imported:
        started = trace.processes.set_index("process")["started"].dropna()
        return dict(zip(started.index.tolist(), started.tolist(), strict=True))
    starts: dict[int, int] = {}
    for table, column in (("calls", "start"), ("packets", "time"), ("copies", "time")):
        firsts = {part.process: part for part in reversed(trace.parts(table)) if part.rows}
        for part in firsts.values():
            rows = part.columns(parts.select(table, ["process", column]))
            first = int(rows.numbers(column).min())
            starts[rows.process] = min(first, starts.get(rows.process, first))
    return starts


class Axis:
    """Relates the clocks of a trace's processes to the axis, whichever of them are loaded."""

    def __init__(self, path: Path) -> None:
        trace = load(path)
        self._processes = trace.processes.set_index("process")
        self._offsets = clock_offsets(trace.processes)
        starts = [*self._processes["started"].dropna().items()] or [
            # An import does not tell when its processes started.
            (part["process"].iloc[0], part["time"].min())
            for part in trace.scan_stored("packets", ["process", "time"])
        ]
        moved = (int(time) + int(self._offsets.get(process, 0)) for process, time in starts)
        self._zero = min(moved, default=0)

    def shift(self, process: int | None) -> int:
        """Return what to add to the times of a process to put them on the axis."""
        return int(self._offsets.get(process, 0)) - self._zero

    def shifts(self, processes: "pd.Series[int]") -> Integers:
        """Return the `shift` for each row of a `process` column."""
        codes, distinct = pd.factorize(processes)
        return np.array([self.shift(one) for one in distinct.tolist()], np.int64)[codes]

    def span(self, trace: Trace) -> tuple[int, int] | None:
        """Return where the first and the last time of any table lie, or None if there is none."""
        times = [time + self.shift(process) for process, time in extreme_times(trace)]
        return (min(times), max(times)) if times else None

    def on_clock(self, window: Window, ranks: Collection[int] | None) -> Window:
        """Convert a window on the axis to the clock of `ranks` (or of all), as `load` needs it."""
        chosen = self._processes
        if ranks is not None:
            chosen = chosen[chosen["rank"].fillna(0).isin(ranks)]
        if (hosts := chosen["host"].nunique()) > 1:
            raise TraceError(
                f"A window is on one host's clock, and these ranks ran on {hosts:,} hosts. "
                "Choose the ranks of one host with --ranks."
            )
        shift = self.shift(next(iter(chosen.index), None))
        start, end = (None if bound is None else bound - shift for bound in window)
        return start, end
