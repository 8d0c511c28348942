"""What each thread did during some gaps: the calls that it was in, and its ranges."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.analysis.calls.activity import NO_THREAD
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import runs_by
from rocproxy.trace.tables.schema import NEVER


class Gap(NamedTuple):
    """A stretch of one process's time."""

    process: int
    start: int
    end: int

    def overlap(self, start: int, end: int) -> int:
        """Return how much of the gap lies between two times."""
        return min(end, self.end) - max(start, self.start)


class Call(NamedTuple):
    """One row of `calls`."""

    call: int
    start: int
    end: int
    api: str
    site: str | None

    @property
    def last_seen(self) -> int:
        """Its end, or its start if it has none."""
        return self.start if self.end == NEVER else self.end


class Between(NamedTuple):
    """The time of a gap that passed between two calls of a thread. None is no call at all."""

    ns: int
    previous: Call | None
    next: Call | None


@dataclass
class Doings:
    """What one thread did during one gap."""

    ns: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """The time in calls, by function and site."""
    calls: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    longest_call: tuple[int, int] = 0, 0
    """The most time in one row of `calls`, and the calls in that row: polls share one."""
    last_start: int = 0
    longest: Between = field(default=Between(0, None, None))

    def offer(self, between: Between) -> None:
        """Keep this stretch if it is the longest so far."""
        if between.ns > self.longest.ns:
            self.longest = between


@dataclass
class Threads:
    """What is kept of some parts of `calls`."""

    doings: defaultdict[tuple[Gap, int], Doings] = field(
        default_factory=lambda: defaultdict(Doings)
    )
    edges: dict[tuple[int, int], tuple[Call, Call]] = field(default_factory=dict)
    """The first and the last call of each process and thread."""
    numbers: defaultdict[Gap, list[tuple[int, int, int]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """The lowest and the highest `call` that touches a gap, and how many do, for each part."""

    def has_all_calls(self, gap: Gap) -> bool:
        """Say whether the calls around a gap are numbered without a break."""
        if gap not in self.numbers:
            return True
        lowest, highest, counts = zip(*self.numbers[gap], strict=True)
        return bool(max(highest) - min(lowest) < sum(counts))

    def are_adjacent(self, gap: Gap, between: Between) -> bool:
        """Say whether all calls that are numbered between two of a thread are in the trace."""
        if between.previous is None or between.next is None:
            return False
        touching = sum(count for *_, count in self.numbers.get(gap, ()))
        return between.next.call - between.previous.call <= touching + 1


class _GapIndex:
    """Finds the gaps that an interval touches. Those of one process must not overlap."""

    def __init__(self, gaps: Sequence[Gap]) -> None:
        by_process = defaultdict(list)
        for gap in sorted(gaps):
            by_process[gap.process].append(gap)
        self._gaps = {process: (own, np.array(own).T) for process, own in by_process.items()}

    def touching(self, process: int, start: int, end: int) -> list[Gap]:
        if process not in self._gaps:
            return []
        gaps, (_, starts, ends) = self._gaps[process]
        return gaps[ends.searchsorted(start) : starts.searchsorted(end, "right")]


class CallsInGaps:
    """The aggregate of `calls` that gives Threads. A thread's calls are stored in order.

    A call with no end takes no time, because an exception has left it if another call follows.
    `finish` adds those that nothing follows.
    """

    columns = ("process", "tid", "polls", "by_rccl", *Call._fields)

    def __init__(self, gaps: Sequence[Gap]) -> None:
        self._index = _GapIndex(gaps)

    def empty(self) -> Threads:
        return Threads()

    def of_part(self, part: Columns) -> Threads:
        found = Threads()
        if (by_rccl := part.numbers("by_rccl")).any():  # Their time is that of RCCL's own call.
            if by_rccl.all():
                return found
            part = part.where(~by_rccl)
        starts, ends = part.numbers("start"), part.numbers("end")
        for tid, rows in _threads(part):
            first, last = _calls(part, rows[[0, -1]])
            found.edges[part.process, tid] = first, last
            if not (gaps := self._index.touching(part.process, first.start, last.last_seen)):
                continue
            begun = starts.take(rows)
            ended = np.clip(ends.take(rows), begun, np.r_[begun[1:], NEVER])
            for gap in gaps:
                low = int(ended.searchsorted(gap.start))
                high = int(begun.searchsorted(gap.end, "right"))
                if low < high:
                    times = np.minimum(ended[low:high], gap.end)
                    times -= np.maximum(begun[low:high], gap.start)
                    _add_calls(found, gap, tid, part, rows[low:high], times)
                low, high = max(low - 1, 0), min(high + 1, len(rows))
                free = np.minimum(begun[low + 1 : high], gap.end)
                free -= np.maximum(ended[low : high - 1], gap.start)
                if len(free):
                    at = low + int(free.argmax())
                    between = Between(int(free.max()), *_calls(part, rows[at : at + 2]))
                    found.doings[gap, tid].offer(between)
        return found

    def merge(self, earlier: Threads, later: Threads) -> Threads:
        for thread, (first, last) in later.edges.items():
            if thread in earlier.edges:
                self._offer(earlier, *thread, earlier.edges[thread][1], first)
                first = earlier.edges[thread][0]
            earlier.edges[thread] = first, last
        for key, more in later.doings.items():
            doings = earlier.doings[key]
            doings.ns.update(more.ns)
            doings.calls.update(more.calls)
            doings.longest_call = max(doings.longest_call, more.longest_call)
            doings.last_start = max(doings.last_start, more.last_start)
            doings.offer(more.longest)
        for gap, numbers in later.numbers.items():
            earlier.numbers[gap] += numbers
        return earlier

    def finish(self, found: Threads) -> Threads:
        """Add the time before each thread's first call, and in a last one that never returned."""
        for (process, tid), (first, last) in found.edges.items():
            for gap in self._index.touching(process, first.start, first.start):
                found.doings[gap, tid].offer(Between(first.start - gap.start, None, first))
            if last.end != NEVER:
                continue
            for gap in self._index.touching(process, last.start, NEVER):
                doings, ns = found.doings[gap, tid], gap.overlap(last.start, NEVER)
                doings.ns[last.api, last.site] += ns
                doings.calls[last.api, last.site] += last.start < gap.start  # or it is counted
                doings.longest_call = max(doings.longest_call, (ns, 1))
                doings.last_start = last.start
        return found

    def _offer(self, found: Threads, process: int, tid: int, previous: Call, next_: Call) -> None:
        for gap in self._index.touching(process, previous.last_seen, next_.start):
            ns = gap.overlap(previous.last_seen, next_.start)
            found.doings[gap, tid].offer(Between(ns, previous, next_))


def _threads(part: Columns) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yield each thread of a part, and its rows in the order in which they began."""
    tids, starts = part.numbers("tid", NO_THREAD), part.numbers("start")
    order, firsts = runs_by(tids)
    for rows in np.split(np.arange(len(part)) if order is None else order, firsts[1:]):
        begun = starts.take(rows)
        is_sorted = (begun[1:] >= begun[:-1]).all()
        yield int(tids[rows[0]]), rows if is_sorted else rows[begun.argsort(kind="stable")]


def _calls(part: Columns, rows: NDArray[np.intp]) -> list[Call]:
    numbers = (part.numbers(name, NEVER)[rows].tolist() for name in ("call", "start", "end"))
    texts = ([part.texts(name).at(row) for row in rows] for name in ("api", "site"))
    return [Call._make(fields) for fields in zip(*numbers, *texts, strict=True)]


def _add_calls(
    found: Threads,
    gap: Gap,
    tid: int,
    part: Columns,
    rows: NDArray[np.intp],
    times: NDArray[np.int64],
) -> None:
    doings, apis, sites = found.doings[gap, tid], part.texts("api"), part.texts("site")
    keys = apis.codes[rows].astype(np.int64) << 32 | sites.codes[rows].astype(np.int64) + 1
    _, examples, groups = np.unique(keys, return_index=True, return_inverse=True)
    polls = part.numbers("polls", 1)[rows]
    ns, calls = np.bincount(groups, times), np.bincount(groups, polls)
    doings.longest_call = int(times.max()), int(polls[times.argmax()])
    for group, row in enumerate(rows[examples].tolist()):
        key = str(apis.at(row)), sites.at(row)
        doings.ns[key] += int(ns[group])
        doings.calls[key] += int(calls[group])
    doings.last_start = int(part.numbers("start")[rows[-1]])
    numbers = part.numbers("call")[rows]
    found.numbers[gap].append((int(numbers.min()), int(numbers.max()), len(numbers)))


_Ranges = dict[tuple[Gap, int], tuple[int, int, str]]  # a range's start, depth and path


class RangesInGaps:
    """The aggregate of `ranges`: for each gap and thread, the innermost that covers half of it.

    A start/stop range belongs to no thread, and is listed under NO_THREAD.
    """

    columns = ("process", "kind", "tid", "start", "end", "depth", "path")

    def __init__(self, gaps: Sequence[Gap]) -> None:
        self._index = _GapIndex(gaps)

    def empty(self) -> _Ranges:
        return {}

    def of_part(self, part: Columns) -> _Ranges:
        kinds, found = part.texts("kind"), self.empty()
        starts, ends = part.numbers("start"), part.numbers("end", NEVER)
        rows = np.flatnonzero(~kinds.among("mark"))
        if not len(rows):
            return found
        starts, ends = starts[rows], ends[rows]
        tids = np.where(kinds.among("push"), part.numbers("tid"), NO_THREAD)
        for gap in self._index.touching(part.process, int(starts.min()), int(ends.max())):
            overlaps = np.minimum(ends, gap.end) - np.maximum(starts, gap.start)
            for at in np.flatnonzero(2 * overlaps >= gap.end - gap.start).tolist():
                row = rows[at]
                path = str(part.texts("path").at(row))
                one = int(starts[at]), int(part.numbers("depth")[row]), path
                self.merge(found, {(gap, int(tids[row])): one})
        return found

    def merge(self, earlier: _Ranges, later: _Ranges) -> _Ranges:
        for key, one in later.items():
            earlier[key] = max(one, earlier.get(key, one))
        return earlier
