"""Counts copies and fills, so that one `hipMemcpy` is one copy on every ROCm.

HIP carries a copy out with a copy engine, with its own kernels or on the CPU, in one piece or in
hundreds. Which it does depends on the release. So a HIP call counts once, and its pieces only give
the times. A piece counts by itself if a graph sent it, or if it has no call, as in OpenCL. What HIP
moves for its own ends, as during a first launch, is left out. Nothing here imports pandas.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.analysis.aggregate import aggregate
from rocproxy.trace.compute.columns import NULL, Columns
from rocproxy.trace.stored import StoredTrace, schema_of
from rocproxy.trace.tables.packets import TRANSFERS

WITHOUT_CALLS, WITHOUT_KERNELS = "calls", "kernel_sizes"
"""What `blind_spots` can return."""

# CLR takes a flag as set if it is "true", or begins with a number other than 0.
_DISPATCH_BY_WORKERS = re.compile(r"AMD_DIRECT_DISPATCH=(?!true$|\s*[-+]?0*[1-9])")


@dataclass(frozen=True)
class Moved:
    """Some copies, or some fills."""

    count: int = 0
    bytes: int = 0
    """Of those whose size is known."""
    unsized: int = 0
    timed: int = 0
    """Their pieces that have a GPU time. The next three fields are about those."""
    timed_bytes: int = 0
    timed_unsized: int = 0
    total_ns: int = 0
    untimed: int = 0
    """Their rows of `copies` that have none."""

    def __add__(self, other: "Moved") -> "Moved":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Moved(*(ours + theirs for ours, theirs in pairs))

    def sizes_only(self) -> "Moved":
        """Return it without the times."""
        return Moved(self.count, self.bytes, self.unsized)

    def times_only(self) -> "Moved":
        """Return what pieces add to the call that counts for them."""
        return replace(self, count=0, bytes=0, unsized=0)


class Way(NamedTuple):
    """What transfers are counted by. `verb` is one of TRANSFERS, and a fill has no direction."""

    rank: int | None
    verb: str
    direction: str | None


Transfers = dict[Way, Moved]


class _Role(Enum):
    CALL = auto()
    PIECE_OF_CALL = auto()
    PIECE_ALONE = auto()  # of a graph, or of no call that was seen


TransferSums = defaultdict[tuple[int, _Role, Way], Moved]
"""The state of a TransferCounter, by process."""


class TransferCounter:
    """The aggregate that adds up the transfers in `calls`, `copies` or `packets`."""

    def __init__(self, table: str, timed: bool = False) -> None:
        self.table, self._timed = table, timed and table != "calls"
        self._verb = {"calls": ["kind"], "copies": [], "packets": ["transfer"]}[table]
        self.columns = ["process", "rank", *self._verb, "direction", "bytes"]
        self.columns += ["captured", "result"] if table == "calls" else ["call", "api"]
        if self._timed:
            self.columns += ["start", "end"]

    def empty(self) -> TransferSums:
        return defaultdict(Moved)

    def of_part(self, part: Columns) -> TransferSums:
        sums, rows = self.empty(), self._transfer_rows(part)
        if not len(rows):
            return sums
        roles = self._roles(part, rows)
        key = roles.copy()
        for column in (*self._verb, "direction"):
            codes = part.codes(column)[rows] + 1
            key = key * (int(codes.max()) + 1) + codes
        for value in np.flatnonzero(np.bincount(key)):
            chosen = key == value
            group, role = rows[chosen], _Role(roles[chosen.argmax()])
            [rank], [direction] = (part.values(name, group[:1]) for name in ("rank", "direction"))
            [verb] = part.values(self._verb[0], group[:1]) if self._verb else ["copy"]
            sums[part.process, role, Way(rank, verb, direction)] += self._moved(part, group)
        return sums

    def merge(self, earlier: TransferSums, later: TransferSums) -> TransferSums:
        for key, moved in later.items():
            earlier[key] += moved
        return earlier

    def copies_in(self, part: Columns, roles: Collection[_Role]) -> NDArray[np.intp]:
        """Return the rows that are copies of a known size, and have one of these roles."""
        rows = self._transfer_rows(part)
        rows = rows[np.isin(self._roles(part, rows), [role.value for role in roles])]
        if self._verb:
            rows = rows[part.among(self._verb[0], "copy")[rows]]
        return rows[part.known("bytes")[rows]]

    def _transfer_rows(self, part: Columns) -> NDArray[np.intp]:
        if self.table == "copies":
            return np.arange(len(part))
        if self.table == "packets":
            return np.flatnonzero(part.codes("transfer") != NULL)
        wanted = part.among("kind", *TRANSFERS, "graph_launch")
        # A call that never returned has no result, and has sent its work like any other.
        return np.flatnonzero(wanted & ~part.numbers("captured") & (part.numbers("result") == 0))

    def _roles(self, part: Columns, rows: NDArray[np.intp]) -> NDArray[np.int64]:
        if self.table == "calls":
            return np.full(len(rows), _Role.CALL.value)
        is_alone = (part.among("api", "hipGraphLaunch") | ~part.known("call"))[rows]
        return np.where(is_alone, _Role.PIECE_ALONE.value, _Role.PIECE_OF_CALL.value)

    def _moved(self, part: Columns, rows: NDArray[np.intp]) -> Moved:
        sizes, sized = part.numbers("bytes")[rows], part.known("bytes")[rows]
        moved = Moved(len(rows), int(sizes.sum()), len(rows) - int(sized.sum()))
        timed = rows[part.known("end")[rows]] if self._timed else rows[:0]
        if self.table == "copies":
            moved += Moved(untimed=len(rows) - len(timed))
        if len(timed):
            moved += Moved(
                timed=len(timed),
                timed_bytes=int(part.numbers("bytes")[timed].sum()),
                timed_unsized=len(timed) - int(part.known("bytes")[timed].sum()),
                total_ns=int((part.numbers("end")[timed] - part.numbers("start")[timed]).sum()),
            )
        return moved


def counts_by_calls(trace: StoredTrace) -> bool:
    """Say whether a trace's calls can count for the pieces of their copies and fills."""
    return trace.has_calls and "calls_of_copies" not in trace.lacks


def blind_spots(trace: StoredTrace) -> set[str]:
    """Return what a trace cannot tell of its transfers: their calls, and their kernels' sizes."""
    if counts_by_calls(trace):
        return set()
    is_old = any(row["calls"] is None for row in trace.rows("processes", ["calls"]))
    return {WITHOUT_CALLS, WITHOUT_KERNELS} if trace.imported or is_old else {WITHOUT_CALLS}


def transfer_counters(trace: StoredTrace, ignore: Collection[str] = ()) -> list[TransferCounter]:
    """Return the aggregates whose states `add_up` takes. `ignore` is as in `count_transfers`."""
    tables = ["copies"]
    if WITHOUT_KERNELS not in ignore:
        tables.append("packets")
    if counts_by_calls(trace) and WITHOUT_CALLS not in ignore:
        tables.append("calls")
    return [TransferCounter(table, trace.timed) for table in tables]


def count_transfers(
    trace: StoredTrace, ignore: Collection[str] = (), **counted: TransferSums
) -> Transfers:
    """Count a trace's copies and fills, part by part.

    To compare two traces, `ignore` the `blind_spots` that only one of them has. `counted` has the
    states of any tables that the caller has read anyway.
    """
    states = [
        counted[one.table] if one.table in counted else aggregate(trace, one.table, [one])[0]
        for one in transfer_counters(trace, ignore)
    ]
    return add_up(trace, states, by_calls=counts_by_calls(trace) and WITHOUT_CALLS not in ignore)


def add_up(trace: StoredTrace, states: Iterable[TransferSums], by_calls: bool) -> Transfers:
    """Join the states of `transfer_counters`, so that each transfer counts once."""
    sums = [(*key, moved) for state in states for key, moved in state.items()]
    transfers: defaultdict[Way, Moved] = defaultdict(Moved)
    counting = _counting_roles(trace, [key[:3] for key in sums], by_calls)
    for process, role, way, moved in sums:
        if role in counting[process] and way.verb in TRANSFERS:
            transfers[way] += moved
        elif role is not _Role.CALL:
            transfers[way] += moved.times_only()
    return dict(transfers)


def copied_bytes(trace: StoredTrace) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.int64]]]:
    """Yield a process, times and sizes for the copies that `count_transfers` counts, unordered."""
    [of_calls] = aggregate(trace, "calls", [TransferCounter("calls")])
    counting = _counting_roles(trace, of_calls, counts_by_calls(trace))
    for counter in transfer_counters(trace):
        time = "start" if counter.table == "calls" else "time"
        schema = schema_of(counter.table, [*counter.columns, time])
        for stored in trace.parts(counter.table):
            part = stored.columns(schema)
            if len(rows := counter.copies_in(part, counting[part.process])):
                yield part.process, part.numbers(time)[rows], part.numbers("bytes")[rows]


def _counting_roles(
    trace: StoredTrace, seen: Iterable[tuple[int, _Role, Way]], by_calls: bool
) -> defaultdict[int, set[_Role]]:
    """Return for each process the roles whose rows count as a transfer each."""
    pieces = {_Role.PIECE_OF_CALL, _Role.PIECE_ALONE}
    if not by_calls:
        return defaultdict(lambda: pieces)
    # Where HIP's own threads send the work, no piece has a call. The calls then count for them
    # all, unless some may be a graph's. In that case only the pieces can be counted.
    with_graphs = {process for process, _, way in seen if way.verb == "graph_launch"}
    by_workers = {
        process: pieces if process in with_graphs else {_Role.CALL}
        for process in dispatching_by_workers(trace)
    }
    return defaultdict(lambda: {_Role.CALL, _Role.PIECE_ALONE}, by_workers)


def dispatching_by_workers(trace: StoredTrace) -> set[int]:
    """Return the processes in which HIP's own threads send the work, so that it has no call."""
    rows = trace.rows("processes", ["process", "variables"])
    return {
        row["process"]
        for row in rows
        if any(map(_DISPATCH_BY_WORKERS.match, row["variables"] or ()))
    }


def total_of(transfers: Transfers, verb: str) -> Moved:
    """Return all the copies, or all the fills."""
    return sum((moved for way, moved in transfers.items() if way.verb == verb), Moved())
