"""Times how long work has made no progress, for each queue, copy and PE on its own.

It goes by the clock of the snapshots, so a slow collector or a stopped program is no hang. Times
are nanoseconds on the trace's clock.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rocproxy.analysis.status.model import Place, ProcessStatus, Status, Wait, Work, is_awaited
from rocproxy.trace.files.snapshots import Snapshot


class Stall(NamedTuple):
    """Work that is waited for. Neither it nor anything that it needs has moved `since`."""

    place: Place
    since: int
    seconds: float


class StandstillTimer:
    """Tells from the snapshots alone, which is cheap, whether anything could be stuck."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, tuple[object, int]] = {}
        self.pe_moved: dict[int, int] = {}  # by process

    def seconds(self, snapshots: dict[int, Snapshot]) -> float:
        """Take each running process's latest snapshot. Return the longest standstill of work."""
        before, self._seen, self.pe_moved = self._seen, {}, {}

        def since(key: Hashable, position: object, now: int) -> int:
            is_unchanged = key in before and before[key][0] == position
            self._seen[key] = before[key] if is_unchanged else (position, now)
            return self._seen[key][1]

        times = [0]
        for process, snapshot in snapshots.items():
            now = snapshot.time
            times += [now - one.moved for one in snapshot.queues if one.reserved > one.consumed]
            for signal in snapshot.signals:
                if signal.on_gpu and signal.is_up:
                    moved = since((process, signal.handle), (signal.value, signal.spent), now)
                    if signal.waiters:
                        times.append(now - moved)
            if snapshot.shmem:
                self.pe_moved[process] = since(process, snapshot.shmem.position, now)
                if snapshot.shmem.may_have_work:
                    times.append(now - self.pe_moved[process])
        return max(times) / 1e9


@dataclass
class _Node:
    """A place in the graph of who waits for whom."""

    now: int
    moved: int
    is_work: bool
    position: object  # a change in it is progress too
    needs: list[Place] = field(default_factory=list)


class Stalls:
    """Follows a launch from status to status. A waiter moves when what it waits for moves."""

    def __init__(self) -> None:
        self._before: dict[Place, _Node] = {}

    def update(self, status: Status, pe_moved: dict[int, int]) -> list[Stall]:
        """Return the work that stands where it stood in the last status."""
        running = [one for one in status.processes if one.ending == "running"]
        pes = {one.shmem.pe: one for one in running if one.shmem}
        nodes: dict[Place, _Node] = {}
        for process in running:
            if process.time is not None:
                nodes.update(_gpu_nodes(process, process.time))
                if process.process in pe_moved:
                    nodes[Place(process.process, "pe")] = _pe_node(
                        process, process.time, pe_moved[process.process], pes
                    )
        # One status is not enough: it may catch a packet that was released a moment ago.
        confirmed = []
        for place, node in nodes.items():
            if before := self._before.get(place):
                is_unchanged = node.position == before.position
                node.moved = max(node.moved, before.moved) if is_unchanged else node.now
                if node.is_work and node.now > before.now:
                    confirmed.append(place)
        _pass_on_progress(nodes)
        self._before = nodes
        return [
            Stall(place, nodes[place].moved, (nodes[place].now - nodes[place].moved) / 1e9)
            for place in confirmed
        ]

    def forget(self) -> None:
        """Start afresh, because statuses were skipped."""
        self._before = {}


def _gpu_nodes(process: ProcessStatus, now: int) -> Iterator[tuple[Place, _Node]]:
    number = process.process
    for queue in process.queues:
        waits = [
            wait for one in queue.unfinished if one.index <= queue.consumed for wait in one.waits
        ]
        # A kernel that sends rocSHMEM commands is alive, however long it runs.
        needs = [*_awaited(number, waits), Place(number, "pe")]
        node = _Node(now, now - (queue.still_for or 0), queue.has_work, _values(waits), needs)
        yield Place(number, "queue", queue.queue), node
    for copy in process.copies:
        position = copy.completion_value, _values(copy.waits)
        needs = [*_awaited(number, copy.waits)]
        node = _Node(now, now - _still_for(copy), is_awaited(copy), position, needs)
        yield Place(number, "copy", copy.index), node


def _pe_node(process: ProcessStatus, now: int, moved: int, pes: dict[int, ProcessStatus]) -> _Node:
    """Return a PE, which in a collective needs the PEs that have not reached it."""
    pe = process.shmem
    if pe is None or not pe.has_work:
        return _Node(now, moved, False, None)
    needs = []
    for number in {absent for one in pe.collectives for absent in one.absent} - {pe.pe}:
        if other := pes.get(number):
            needs.append(Place(other.process, "pe"))
            needs += [Place(other.process, "queue", queue.queue) for queue in other.queues]
    return _Node(now, moved, True, "has work", needs)


def _still_for(copy: Work) -> int:
    return copy.age if copy.still_for is None else min(copy.age, copy.still_for)


def _values(waits: Iterable[Wait]) -> object:
    return [(wait.signal, wait.value) for wait in waits]


def _awaited(process: int, waits: Iterable[Wait]) -> Iterator[Place]:
    for wait in waits:
        for ref in wait.owed_by:
            if ref.queue is None:
                yield Place(process, "copy", ref.index)
            else:
                yield Place(process, "queue", ref.queue)
        # The packet that will set the signal may not be sent yet.
        if not wait.owed_by and wait.last_set_by is not None:
            yield Place(process, "queue", wait.last_set_by)


def _pass_on_progress(nodes: dict[Place, _Node]) -> None:
    """Give each node the latest move of all that it needs, directly or through others."""
    waiters: dict[Place, list[Place]] = {}
    for place, node in nodes.items():
        for needed in node.needs:
            waiters.setdefault(needed, []).append(place)
    # The latest first, so that no node is raised twice.
    for source in sorted(nodes, key=lambda place: -nodes[place].moved):
        moved, reached = nodes[source].moved, [source]
        while reached:
            for place in waiters.get(reached.pop(), ()):
                if nodes[place].moved < moved:
                    nodes[place].moved = moved
                    reached.append(place)
