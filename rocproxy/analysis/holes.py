"""Finds the stretches of time in which a process may have sent work that its trace lacks.

A trace does not store when it was paused. But packets and copies keep their indices, so a missing
one was sent between its two neighbours. One that has no later neighbour may have been sent at any
time until its queue was destroyed, and likewise for the first.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rocproxy.analysis.statistics import Integers
from rocproxy.trace import Trace, load
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.records import Row
from rocproxy.trace.tables.schema import NEVER

_ON_REQUEST = {"outside_steps", "paused", "dropped", "unrecorded_copies"}
_LOSSES = {
    *("lost_packets", "lost_events", "missing_packets", "unproxied_queues"),
    *("damaged_parts", "missing_rows"),
}
CAUSES = _ON_REQUEST | _LOSSES
"""The problems of a trace that can leave out work between two rows."""

_COPIES = -1  # A process's copies are numbered together, as if they had a queue.
_QUEUE_COLUMNS = (
    *("process", "queue", "created", "destroyed", "first_index", "submitted"),
    *("paused", "before_delay", "after_duration", "dropped"),
)

_Span = tuple[int, int]
_Source = tuple[int, int]  # a process, and one of its queues or _COPIES


class _Expected(NamedTuple):
    """The indices that a queue has if it lacks nothing in mid-trace, and its lifetime."""

    first: int
    end: int
    created: int = -NEVER
    destroyed: int = NEVER


class _Spans:
    def __init__(self, spans: Sequence[_Span] = ()) -> None:
        starts, ends = np.array([(-NEVER, -NEVER), *sorted(spans)], np.int64).T
        self._starts, self._reach = starts[1:].copy(), np.maximum.accumulate(ends)

    def overlap(self, firsts: Integers, lasts: Integers) -> Mask:
        reached: Integers = self._reach[self._starts.searchsorted(lasts)]
        return reached > firsts

    def contain(self, firsts: Integers, lasts: Integers) -> Mask:
        reached: Integers = self._reach[self._starts.searchsorted(firsts, "right")]
        return reached >= lasts


class Holes:
    """The stretches of each process. A trace that has none of CAUSES is not read."""

    def __init__(self, trace: Trace) -> None:
        causes = {problem.cause for problem in trace.problems}
        self._holes: dict[int, _Spans] = {}
        self._whole: dict[int, _Spans] = {}
        if causes & CAUSES:
            self._holes = {one: _Spans(holes) for one, holes in _find(trace).items()}
            if not causes & _LOSSES:
                self._whole = _whole_steps(trace)

    def between(self, processes: Integers, firsts: Integers, lasts: Integers) -> Mask:
        """Say for each process and pair of times whether work may be missing between them."""
        found = np.zeros(len(processes), np.bool_)
        for process in self._holes.keys() & np.unique(processes).tolist():
            own, steps = processes == process, self._whole.get(process, _Spans())
            times = firsts[own], lasts[own]
            found[own] = self._holes[process].overlap(*times) & ~steps.contain(*times)
        return found


def _find(trace: Trace) -> dict[int, list[_Span]]:
    processes = {row["process"] for row in trace.rows("processes", ["process"])}
    if "queue_state" in trace.lacks:  # Its indices only count rows, so the work may be anywhere.
        return {process: [(-NEVER, NEVER)] for process in processes}
    if trace.window:  # What a window leaves out does not lie between its rows.
        whole = load(trace.path, scheduler=trace.scheduler)
        trace = whole if trace.selection is None else whole.with_steps(trace.selection)
    expected = dict(_expected(trace))
    reached = {source: (one.first - 1, one.created) for source, one in expected.items()}
    holes: defaultdict[int, list[_Span]] = defaultdict(list)
    for source, indices, times in _runs(trace):
        index, time = reached.get(source, (-1, -NEVER))
        indices, times = np.r_[index, indices], np.r_[time, times]
        gaps = np.flatnonzero(np.diff(indices) > 1)
        holes[source[0]] += zip(times[gaps].tolist(), times[gaps + 1].tolist(), strict=True)
        reached[source] = int(indices[-1]), int(times[-1])
    for source, one in expected.items():
        index, time = reached[source]
        if index + 1 < one.end:
            holes[source[0]].append((time, one.destroyed))
    for process in processes:
        holes[process].append((-NEVER, trace.omissions(process).kept_from))
    return holes


def _runs(trace: Trace) -> Iterator[tuple[_Source, Integers, Integers]]:
    """Yield the indices and the times of each queue's rows, part by part."""
    for table, more in (("packets", ["queue"]), ("copies", [])):
        for part in trace.scan_columns(table, ["process", "index", "time", *more]):
            queues = part.numbers("queue") if more else np.full(len(part), _COPIES)
            indices, times = part.numbers("index"), part.numbers("time")
            for queue in np.unique(queues).tolist():
                own = np.flatnonzero(queues == queue)
                own = own[indices[own].argsort()]
                yield (part.process, queue), indices[own], times[own]


def _expected(trace: Trace) -> Iterator[tuple[_Source, _Expected]]:
    queues: defaultdict[int, list[Row]] = defaultdict(list)
    for row in trace.rows("queues", _QUEUE_COLUMNS):
        queues[row["process"]].append(row)
        first = row["first_index"] + row["before_delay"] + row["dropped"]
        end = row["first_index"] + row["submitted"] - row["after_duration"]
        lifetime = row["created"] or -NEVER, row["destroyed"] or NEVER
        yield (row["process"], row["queue"]), _Expected(first, end, *lifetime)
    for row in trace.rows("processes", ["process", "copies", "unrecorded_copies", "lost_events"]):
        # A trace does not say why a copy was left out, so the reasons of the packets stand in.
        is_paused, has_delay, has_duration = (
            any(queue[cause] for queue in queues[row["process"]])
            for cause in ("paused", "before_delay", "after_duration")
        )
        left_out = row["unrecorded_copies"] or 0
        first = left_out if has_delay and not is_paused else 0
        end = (row["copies"] or 0) + row["lost_events"]  # which may have been copies
        if is_paused or not has_duration:
            end += left_out
        yield (row["process"], _COPIES), _Expected(first, end)


def _whole_steps(trace: Trace) -> dict[int, _Spans]:
    """Return the chosen or recorded steps during which the trace has the work of every thread."""
    request = trace.recorded_steps if trace.selection is None else trace.selection
    if request is None:
        return {}
    found = {}
    for process, own in trace.steps_of(request.name).only_whole().processes.items():
        kept = own.chosen & (own.spans.owners == 0)
        spans = zip(own.spans.starts[kept].tolist(), own.spans.ends[kept].tolist(), strict=True)
        found[process] = _Spans([*spans])
    return found
