"""Which rows belong to some steps of a process. hooks/shim/markers/ records by the same rule.

A step holds what any thread of its process sends while it is open. But where threads run steps side
by side, the work of each of those threads belongs to its own steps alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.schema import NEVER

Integers = NDArray[np.int64]
Positions = NDArray[np.intp]

_SUBMITTED = ("packets", "copies")


def _none() -> Integers:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class StepSpans:
    """The starts and ends of some steps of one process, in the order of their start."""

    starts: Integers = field(default_factory=_none)
    ends: Integers = field(default_factory=_none)
    owners: Integers = field(default_factory=_none)
    """The thread of each step, if threads run steps side by side, or else 0."""
    steppers: Integers = field(default_factory=_none)
    """The threads that run steps side by side, whether or not those are among these steps."""
    passed_over: Integers = field(default_factory=_none)
    """The ids of other steps that overlap these, and so would pass for ranges inside them."""

    @staticmethod
    def columns(table: str) -> list[str]:
        """Return the columns by which a table's rows belong to steps. Some tables have none."""
        definition = TABLES[table]
        if table == "ranges":
            return ["start", "end", "tid", "kind", "id"]
        if table in _SUBMITTED:
            return ["time", "tid", "start"]
        has_thread = definition.window and "tid" in definition.schema.names
        return [*definition.window[:1], *(["tid"] if has_thread else [])]

    def near(self, rows: Columns, table: str) -> "StepSpans":
        """Return the steps that are open at some time between the first row and the last."""
        firsts, lasts, _ = _places(rows, table)
        kept = (self.starts <= lasts.max()) & (self.ends >= firsts.min())
        return replace(
            self, starts=self.starts[kept], ends=self.ends[kept], owners=self.owners[kept]
        )

    def holds(self, rows: Columns, table: str) -> Mask:
        """Say of each row whether a step holds it. A range need only overlap one."""
        firsts, lasts, tids = _places(rows, table)
        held = np.zeros(len(rows), np.bool_)
        for steps, own in self._by_owner(np.arange(len(self.starts)), tids):
            begun = self.starts[steps].searchsorted(lasts[own], "right")
            held[own] |= begun > np.sort(self.ends[steps]).searchsorted(firsts[own])
        if table == "ranges":
            held &= ~np.isin(rows.numbers("id"), self.passed_over)
        return held

    def pairs(self, rows: Columns, table: str) -> tuple[Positions, Positions]:
        """Return pairs of positions: of a step, and of a row that it holds."""
        times, _, tids = _places(rows, table)
        which, held = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        near = np.flatnonzero((self.starts <= times.max()) & (self.ends >= times.min()))
        for steps, own in self._by_owner(near, tids):
            spans, inside = between(self.starts[steps], self.ends[steps], times[own])
            which.append(steps[spans])
            held.append(own[inside])
        return np.concatenate(which), np.concatenate(held)

    def _by_owner(self, steps: Positions, tids: Integers) -> Iterator[tuple[Positions, Positions]]:
        """Yield some steps owner by owner, and the rows that those can hold."""
        is_helper, owners = ~np.isin(tids, self.steppers), self.owners[steps]
        for owner in np.unique(owners).tolist():
            can_hold = is_helper | (tids == owner) | (owner == 0)
            yield steps[owners == owner], np.flatnonzero(can_hold)


def between(starts: Integers, ends: Integers, times: Integers) -> tuple[Positions, Positions]:
    """Return pairs of positions: of an interval, and of a time in it, with both ends included."""
    order = np.argsort(times, kind="stable")
    firsts = times[order].searchsorted(starts)
    sizes = (times[order].searchsorted(ends, "right") - firsts).clip(0)
    held = np.arange(sizes.sum()) + (firsts - sizes.cumsum() + sizes).repeat(sizes)
    return np.arange(len(starts)).repeat(sizes), order[held]


def _places(rows: Columns, table: str) -> tuple[Integers, Integers, Integers]:
    """Return each row's first time, last time and thread. A call belongs where it began."""
    firsts = rows.numbers(TABLES[table].window[0], -1)
    if table in _SUBMITTED and rows.is_imported:
        firsts = np.where(rows.has_submit_time(), firsts, -1)
    tids = rows.numbers("tid") if "tid" in rows else np.zeros(len(rows), np.int64)
    if table != "ranges":
        return firsts, firsts, tids
    return firsts, rows.numbers("end", NEVER), np.where(rows.texts("kind").among("start"), 0, tids)
