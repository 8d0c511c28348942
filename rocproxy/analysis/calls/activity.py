"""The stretches of time in which each process had work for a GPU. Gaps lie between them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rocproxy.analysis.statistics import Integers
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import runs_by

SHORTEST_GAP_NS = 1_000_000
MOST_STRETCHES = 1 << 16
NO_THREAD = -1

STRETCH = np.dtype(
    [
        ("process", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        # These describe the work with which it starts.
        ("sent", "i8"),
        ("tid", "i8"),
        ("call", "i8"),  # or 0
        ("kernel", "O"),
    ]
)
Stretches = NDArray[np.void]
_Row = tuple[int, int]  # the index and the time of a packet or a copy


@dataclass
class Activity:
    """What is kept of some parts."""

    pieces: list[Stretches] = field(default_factory=list)
    exact_above: int = SHORTEST_GAP_NS - 1
    """Gaps of up to this length may have been closed to save memory. All longer ones are exact."""
    edges: dict[tuple[int, int], tuple[_Row, _Row]] = field(default_factory=dict)
    """The first and the last row of each process and queue."""
    untimed_from: dict[int, int] = field(default_factory=dict)
    """When each process sent its first work that has no GPU time."""

    def stretches(self) -> Stretches:
        """Return the stretches by process and time. No two of them touch."""
        self.pieces = [_joined(np.concatenate([np.empty(0, STRETCH), *self.pieces]))]
        return self.pieces[0]


class ActivityFinder:
    """The aggregate of `packets` or `copies` that gives Activity.

    Work lasts while the GPU runs it, or else for the moment at which it is sent. Where an index
    skips rows that were left out or lost, nothing is known, so that counts as activity too.
    """

    def __init__(self, table: str, timed: bool, known: Activity | None = None) -> None:
        """`known` is the activity of the other table, whose gaps this one can only shorten."""
        self._of_packets, self._timed = table == "packets", timed
        self._known = [known.stretches()] if known else []
        self.columns = (
            *("process", "index", "time", "tid", "call"),
            *(("queue", "kind", "kernel") if self._of_packets else ()),
            *(("start", "end") if timed else ()),
        )

    def empty(self) -> Activity:
        return Activity()

    def of_part(self, part: Columns) -> Activity:
        found = self._skipped(part)
        is_work = part.texts("kind").among("dispatch") if self._of_packets else None
        rows = np.arange(len(part)) if is_work is None else np.flatnonzero(is_work)
        if not len(rows):
            return found
        starts = ends = part.numbers("time").take(rows)
        timed = part.known("end").take(rows) if self._timed else np.zeros(len(rows), np.bool_)
        if not timed.all():
            found.untimed_from[part.process] = int(starts[~timed].min())
        if timed.any():
            starts, ends = (
                np.where(timed, part.numbers(name).take(rows), starts) for name in ("start", "end")
            )
        if (starts[1:] < starts[:-1]).any():
            order = np.argsort(starts, kind="stable")
            rows, starts, ends = rows.take(order), starts.take(order), ends.take(order)
        firsts, reach = _runs(starts, ends)
        rows = rows[firsts]
        stretches = _stretches(part.process, starts[firsts], reach)
        stretches["sent"] = part.numbers("time")[rows]
        stretches["tid"] = part.numbers("tid", NO_THREAD)[rows]
        stretches["call"] = part.numbers("call")[rows]
        if self._of_packets:
            codes, names = part.texts("kernel")
            stretches["kernel"] = np.array([*names, None], object)[codes[rows]]
        found.pieces.append(stretches)
        return found

    def merge(self, earlier: Activity, later: Activity) -> Activity:
        earlier.pieces += later.pieces
        earlier.exact_above = max(earlier.exact_above, later.exact_above)
        for process, time in later.untimed_from.items():
            earlier.untimed_from[process] = min(time, earlier.untimed_from.get(process, time))
        for key, (first, last) in later.edges.items():
            if key in earlier.edges:
                (index, time), (next_index, next_time) = earlier.edges[key][1], first
                if next_index != index + 1:
                    earlier.pieces.append(_stretches(key[0], np.r_[time], np.r_[next_time]))
                first = earlier.edges[key][0]
            earlier.edges[key] = first, last
        if len(earlier.pieces) > 256:
            earlier.stretches()
        if sum(map(len, earlier.pieces)) > 2 * MOST_STRETCHES:
            self._close_short_gaps(earlier)
        return earlier

    def _skipped(self, part: Columns) -> Activity:
        """Return the stretches in which a queue's rows are missing, and each queue's edges."""
        queues = part.numbers("queue") if self._of_packets else np.zeros(len(part), np.int64)
        order, firsts = runs_by(queues)
        queues, indices, times = (
            values if order is None else values.take(order)
            for values in (queues, part.numbers("index"), part.numbers("time"))
        )
        skips = np.flatnonzero(np.diff(indices) > 1)
        skips = skips[queues[skips] == queues[skips + 1]]
        found = Activity([_stretches(part.process, times[skips], times[skips + 1])])
        for first, end in zip(firsts, [*firsts[1:], len(part)], strict=True):
            head, tail = ((int(indices[at]), int(times[at])) for at in (first, end - 1))
            found.edges[part.process, int(queues[first])] = head, tail
        return found

    def _close_short_gaps(self, activity: Activity) -> None:
        # More work only shortens a gap, so one that is closed here never hides a longer one.
        activity.pieces += self._known
        stretches = activity.stretches()
        lengths = gap_lengths(stretches)
        if len(lengths) > MOST_STRETCHES:
            longest_closed = int(np.sort(lengths)[-MOST_STRETCHES - 1])
            activity.exact_above = max(activity.exact_above, longest_closed)
            activity.pieces = [_joined(stretches, activity.exact_above + 1)]


def gap_lengths(stretches: Stretches) -> Integers:
    """Return the time from each stretch to the next, or 0 if that is another process's."""
    is_same = stretches["process"][1:] == stretches["process"][:-1]
    return np.where(is_same, stretches["start"][1:] - stretches["end"][:-1], 0)


def _stretches(process: int, starts: Integers, ends: Integers) -> Stretches:
    made = np.zeros(len(starts), STRETCH)
    made["process"], made["tid"], made["kernel"] = process, NO_THREAD, None
    made["start"], made["sent"], made["end"] = starts, starts, np.maximum(starts, ends)
    return made


def _runs(
    starts: Integers, ends: Integers, shortest: int = SHORTEST_GAP_NS
) -> tuple[NDArray[np.intp], Integers]:
    """Return where each run of sorted intervals without a gap begins, and when it ends."""
    reach = np.maximum.accumulate(ends)
    firsts = np.flatnonzero(np.r_[True, starts[1:] - reach[:-1] >= shortest])
    return firsts, reach[np.r_[firsts[1:], len(ends)] - 1]


def _joined(stretches: Stretches, shortest: int = SHORTEST_GAP_NS) -> Stretches:
    if not len(stretches):
        return stretches
    # Of two that start together, the one that is real work comes first.
    keys = stretches["tid"] == NO_THREAD, stretches["start"], stretches["process"]
    stretches = stretches[np.lexsort(keys)]
    joined = []
    for own in np.split(stretches, runs_by(stretches["process"])[1][1:]):
        firsts, reach = _runs(own["start"], own["end"], shortest)
        joined.append(own[firsts])
        joined[-1]["end"] = reach
    return np.concatenate(joined)
