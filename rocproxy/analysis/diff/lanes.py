"""The sequences that are compared. A lane is what one thread wrote to one queue."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import groupby

import numpy as np

from rocproxy.analysis.diff.packets import Encoded, Numbering, Numbers, Packet, ProcessRows


@dataclass(frozen=True, eq=False)
class Lane:
    """The `tokens` of a lane's packets, and their `rows` in `process`."""

    process: ProcessRows
    thread: int
    queue: int
    rows: Numbers | range
    tokens: Numbers

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def digest(self) -> bytes:
        """Equal for lanes with equal packets."""
        return _digest(self.tokens)


NO_LANE = Lane(ProcessRows([], [], ()), 0, 0, range(0), np.empty(0, np.uint8))
"""Stands opposite a lane that the other trace lacks."""


def split_into_lanes(process: ProcessRows, tokens: Numbers, keys: Sequence[Encoded]) -> list[Lane]:
    """Return a process's lanes, by thread and queue. `keys` is `EncodedPart.lanes` of its parts."""
    numbering = Numbering(keys)
    owners = [divmod(key, 1 << 32) for key in numbering.values.tolist()]
    if len(owners) <= 1:
        return [Lane(process, tid, queue, range(len(tokens)), tokens) for tid, queue in owners]
    numbers = numbering.numbers(keys)
    edges = np.bincount(numbers).cumsum()[:-1]
    rows = numbers.argsort(kind="stable").astype(np.min_scalar_type(len(tokens)))
    shares = zip(owners, np.split(rows, edges), np.split(tokens[rows], edges), strict=True)
    return [
        Lane(process, tid, queue, its_rows, its_tokens)
        for (tid, queue), its_rows, its_tokens in shares
    ]


def packets_at(places: Sequence[tuple[Lane, int]]) -> list[Packet]:
    """Read the packets at some positions of some lanes. Ask for many at once: it reads files."""
    rows = [(lane.process, int(lane.rows[position])) for lane, position in places]
    wanted = defaultdict(set)
    for process, row in rows:
        wanted[process].add(row)
    found = {process: process.packets(its_rows) for process, its_rows in wanted.items()}
    return [found[process][row] for process, row in rows]


def digests(lanes: Sequence[Lane]) -> tuple[bytes, ...]:
    """Return what is equal for equal sets of lanes."""
    return tuple(sorted(lane.digest for lane in lanes))


def same_order(a: Sequence[Lane], b: Sequence[Lane]) -> bool:
    """Say whether two ranks sent the same sequences, apart from what a race can change."""
    if digests(a) == digests(b):
        return True
    # Any thread of a pool may feed a queue.
    queues_a, queues_b = (_grouped(lanes, lambda lane: lane.queue) for lanes in (a, b))
    if _agree(queues_a, queues_b, _queue_digests):
        return True
    # HIP gives its few queues to streams in the order in which threads ask for them.
    threads_a, threads_b = (_grouped(lanes, lambda lane: lane.thread) for lanes in (a, b))
    return len(threads_a) > 1 and _agree(threads_a, threads_b, _thread_digests)


_LaneGroups = list[list[Lane]]


def _grouped(lanes: Sequence[Lane], key: Callable[[Lane], int]) -> _LaneGroups:
    """Group each process's lanes by `key`. The groups of one process stay together."""
    groups = defaultdict(list)
    for lane in lanes:
        groups[lane.process, key(lane)].append(lane)
    return list(groups.values())


def _agree(
    a: _LaneGroups, b: _LaneGroups, digests_of: Callable[[_LaneGroups], Iterator[bytes]]
) -> bool:
    # Totals do not depend on the order, so most differences show before anything is merged.
    return _totals(a) == _totals(b) and sorted(digests_of(a)) == sorted(digests_of(b))


def _totals(groups: _LaneGroups) -> list[tuple[int, int]]:
    return sorted(
        (sum(map(len, lanes)), sum(int(lane.tokens.sum()) for lane in lanes)) for lanes in groups
    )


def _queue_digests(queues: _LaneGroups) -> Iterator[bytes]:
    for lanes in queues:
        yield lanes[0].digest if len(lanes) == 1 else _digest(_merged(lanes)[1])


def _thread_digests(threads: _LaneGroups) -> Iterator[bytes]:
    for process, its_threads in groupby(threads, lambda lanes: lanes[0].process):
        times = process.times()
        for rows, tokens in map(_merged, its_threads):
            yield _digest(tokens[times[rows].argsort(kind="stable")])


def _merged(lanes: list[Lane]) -> tuple[Numbers, Numbers]:
    """Return the rows and the tokens of some lanes of one process, in stored order."""
    if isinstance(lanes[0].rows, range):  # It is the process's only lane.
        return np.arange(len(lanes[0])), lanes[0].tokens
    rows = np.concatenate([lane.rows for lane in lanes])
    order = rows.argsort(kind="stable")
    return rows[order], np.concatenate([lane.tokens for lane in lanes])[order]


def _digest(tokens: Numbers) -> bytes:
    return blake2b(tokens.data, digest_size=16).digest()
