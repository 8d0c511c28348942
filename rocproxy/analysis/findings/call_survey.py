"""Counts `calls` for the rules: those that wait, copy, allocate or load, by function and site.

A thread's launches cut its other calls into *intervals*. A call that occurs in many intervals is
part of the program's loop, whether or not ROCTx marks the steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.analysis.findings.finding import Spot
from rocproxy.analysis.findings.loops import Loop
from rocproxy.analysis.findings.rows import TINY_BYTES
from rocproxy.analysis.statistics import Integers
from rocproxy.trace.compute import arrays
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import runs_by

_FROM_POOL = ("hipMallocAsync", "hipMallocFromPoolAsync")
_SCALAR_BYTES = 256  # a larger result that is fetched into pinned memory is a step's real output


class Action(IntEnum):
    """What a call does, as far as the rules care."""

    OTHER = 0
    LAUNCH = 1
    GRAPH_LAUNCH = 2
    SYNCHRONIZE = 3
    READ_BACK = 4
    UPLOAD = 5
    MOVE = 6  # a copy between device buffers
    FREE = 7
    ALLOCATE = 8  # not from a stream's pool
    LOAD = 9
    LATE_LOAD = 10  # once the steps are under way


class CallGroup(NamedTuple):
    """What the calls that are counted together have in common."""

    action: Action
    api: str
    site: str | None
    blocking: bool
    pageable: bool
    size_class: int  # keeps the set-up's calls apart from the loop's, even without a site

    @property
    def is_tiny_copy(self) -> bool:
        """Whether these are copies of at most TINY_BYTES."""
        return Action.READ_BACK <= self.action <= Action.MOVE and self.size_class == 1


@dataclass(frozen=True)
class CallTotals:
    """The sums of some calls."""

    calls: int = 0
    time_ns: int = 0
    bytes: int = 0
    in_steps: int = 0
    """The calls that were made while the process's steps repeated."""
    intervals: int = 0
    """The intervals that have one of those. This can miss one at the start of each part."""
    synchronized: int = 0
    """The read-backs with a synchronisation next to them, whose time is in `time_ns`."""
    most_bytes: int = 0
    example: Spot = field(default_factory=Spot)

    def __add__(self, later: "CallTotals") -> "CallTotals":
        return CallTotals(
            self.calls + later.calls,
            self.time_ns + later.time_ns,
            self.bytes + later.bytes,
            self.in_steps + later.in_steps,
            self.intervals + later.intervals,
            self.synchronized + later.synchronized,
            max(self.most_bytes, later.most_bytes),
            self.example if self.calls else later.example,
        )


ProcessCalls = dict[CallGroup, CallTotals]


@dataclass(frozen=True)
class CallSurvey:
    """The Aggregate of `calls`: the totals of each group, for each process."""

    loops: dict[int | None, Loop]
    """If a process has none, all of its calls count as in steps."""
    texts: Sequence[str]
    """Which of `range` and `site` the calls can have."""

    @property
    def columns(self) -> Sequence[str]:
        """The columns that `of_part` needs."""
        return [
            *("process", "api", "kind", "tid", "start", "end", "stream", "bytes", "direction"),
            *("host_memory", "blocking", "captured", "result", "by_rccl", *self.texts),
        ]

    def empty(self) -> dict[int, ProcessCalls]:
        """Return the state of no rows."""
        return {}

    def of_part(self, part: Columns) -> dict[int, ProcessCalls]:
        """Return the state of one part."""
        if not len(part):
            return {}
        actions = _actions(part)
        launches = (actions == Action.LAUNCH) | (actions == Action.GRAPH_LAUNCH)
        groups = {
            CallGroup(action, "", None, False, False, 0): CallTotals(calls=count)
            for action in (Action.LAUNCH, Action.GRAPH_LAUNCH)
            if (count := int(np.count_nonzero(actions == action)))
        }
        rows, intervals = _intervals(part.numbers("tid"), launches, actions > Action.GRAPH_LAUNCH)
        if len(rows):
            groups |= self._totals(part, rows, actions[rows], intervals)
        return {part.process: groups}

    def merge(
        self, earlier: dict[int, ProcessCalls], later: dict[int, ProcessCalls]
    ) -> dict[int, ProcessCalls]:
        """Join the states of adjacent runs of parts."""
        for process, groups in later.items():
            ours = earlier.setdefault(process, {})
            for group, totals in groups.items():
                ours[group] = ours.get(group, CallTotals()) + totals
        return earlier

    def _totals(
        self, part: Columns, rows: Integers, actions: NDArray[np.uint8], intervals: Integers
    ) -> ProcessCalls:
        starts, sizes = part.numbers("start")[rows], part.numbers("bytes")[rows]
        times = np.maximum(part.numbers("end")[rows] - starts, 0)  # none if it never returned
        blocking = part.numbers("blocking")[rows] & (actions != Action.MOVE)
        pageable = part.texts("host_memory").among("pageable")[rows]
        classes = _size_classes(sizes)
        apis = part.texts("api")
        sites = part.codes("site")[rows] if "site" in self.texts else np.zeros(len(rows), np.int8)

        reads = (actions == Action.READ_BACK) & (blocking | (sizes <= _SCALAR_BYTES))
        synchronized = _fold_synchronisations(actions, reads, intervals, times)
        in_steps = np.ones(len(rows), bool)
        if loop := self.loops.get(part.process):
            in_steps = (starts >= loop.span[0]) & (starts <= loop.span[1])
            is_warm = (starts > loop.warm[0]) & (starts < loop.warm[1])
            actions[(actions == Action.LOAD) & is_warm] = Action.LATE_LOAD
            # A memory pool grows during the first steps, and that is no fault.
            in_steps &= is_warm | ((actions != Action.ALLOCATE) & (actions != Action.FREE))

        keys = (sites.astype(np.int64) + 1) * len(apis.names) + apis.codes[rows]
        keys = (((keys * 16 + actions) * 64 + classes) * 2 + blocking) * 2 + pageable
        order, firsts = runs_by(arrays.factorize(keys)[0])
        order = np.arange(len(rows)) if order is None else order
        counted = np.where(in_steps, intervals, -1)[order]
        is_new = np.concatenate([[True], counted[1:] != counted[:-1]])
        is_new[firsts] = True
        is_new &= counted >= 0
        counts = np.diff(firsts, append=len(rows))
        columns = times[order], sizes[order], in_steps[order], is_new, synchronized[order]
        sums = [np.add.reduceat(one, firsts, dtype=np.int64).tolist() for one in columns]
        sums.append(np.maximum.reduceat(sizes[order], firsts).tolist())

        groups = {}
        middles = order[firsts + counts // 2]  # the first calls often belong to the set-up
        for at, *totals in zip(middles.tolist(), counts.tolist(), *sums, strict=True):
            if action := Action(actions[at]):
                spot = self._spot(part, int(rows[at]), int(starts[at]), int(times[at]))
                traits = bool(blocking[at]), bool(pageable[at]), int(classes[at])
                group = CallGroup(action, str(spot.api), spot.site, *traits)
                groups[group] = replace(CallTotals(*totals), example=spot)
        return groups

    def _spot(self, part: Columns, row: int, start: int, time: int) -> Spot:
        known = {name: part.texts(name).at(row) for name in ("api", *self.texts)}
        return Spot(
            start=start,
            end=start + time,
            range=known.get("range"),
            site=known.get("site"),
            api=known["api"],
        )


def _actions(part: Columns) -> NDArray[np.uint8]:
    kinds, directions = part.texts("kind"), part.texts("direction")
    masks = {
        Action.LAUNCH: kinds.among("launch"),
        Action.GRAPH_LAUNCH: kinds.among("graph_launch"),
        Action.SYNCHRONIZE: kinds.among("synchronize"),
        Action.READ_BACK: directions.among("device_to_host"),
        Action.UPLOAD: directions.among("host_to_device"),
        Action.MOVE: directions.among("device_to_device"),
        Action.FREE: kinds.among("free") & part.numbers("blocking"),
        Action.ALLOCATE: kinds.among("allocate") & ~part.texts("api").among(*_FROM_POOL),
        Action.LOAD: kinds.among("load"),
    }
    actions = np.zeros(len(part), np.uint8)
    for action, mask in masks.items():
        actions += mask * np.uint8(action)
    actions *= ~part.numbers("captured") & (part.numbers("result") == 0)
    actions *= ~part.numbers("by_rccl")  # The program cannot change those.
    return actions


def _intervals(threads: NDArray[Any], launches: Mask, wanted: Mask) -> tuple[Integers, Integers]:
    """Return the wanted rows, thread by thread, and the interval of each.

    The interval before a thread's first launch has a negative number.
    """
    order, firsts = runs_by(threads)
    if order is not None:
        launches, wanted = launches[order], wanted[order]
    at = np.flatnonzero(wanted)
    launch_rows = np.flatnonzero(launches)
    thread = firsts.searchsorted(at, "right") - 1
    launched = launch_rows.searchsorted(at)
    follows_launch = launched > launch_rows.searchsorted(firsts)[thread]
    return at if order is None else order[at], np.where(follows_launch, launched, -1 - thread)


def _size_classes(sizes: Integers) -> Integers:
    """Return 0 for no size, 1 for a tiny one, and otherwise the number of its binary digits."""
    return np.where(sizes > TINY_BYTES, np.frexp(sizes)[1], sizes > 0).astype(np.int64) % 64


def _fold_synchronisations(
    actions: NDArray[np.uint8], reads: Mask, intervals: Integers, times: Integers
) -> Mask:
    """Make a synchronisation part of the read-back next to it, and return a mask of those.

    Libraries read a value as a copy with a synchronisation before or after it. That is one stall.
    `actions` and `times` are changed.
    """
    together = intervals[1:] == intervals[:-1]
    synchronized = np.zeros(len(actions), bool)
    earlier, later = slice(None, -1), slice(1, None)
    for read, sync in ((earlier, later), (later, earlier)):
        pairs = together & reads[read] & (actions[sync] == Action.SYNCHRONIZE)
        times[read][pairs] += times[sync][pairs]
        synchronized[read] |= pairs
        actions[sync][pairs] = Action.OTHER
    return synchronized
