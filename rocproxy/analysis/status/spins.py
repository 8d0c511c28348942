"""What the kernels of rocSHMEM's PEs spin on: whose heap it is, and who last wrote there."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.analysis.status.shmem_model import Spin, Write
from rocproxy.trace.files.kernel_states import KernelState, Poll
from rocproxy.trace.files.snapshots import Snapshot
from rocproxy.trace.tables.shmem_commands import ATOMICS, NON_BLOCKING, PUTS

# The functions that every PE must call. Of a team's, the members are unknown.
_OF_ALL_PES = re.compile(r"_(barrier|sync)_all(_|$)")
_COMPLETING = ("quiet", "barrier", "barrier_all")


@dataclass(frozen=True)
class Pe:
    """One PE of a job. `rows` returns its recent commands and host calls."""

    pid: int
    host: str
    has_rings: bool
    heap: range  # its addresses, or none if they are unknown
    snapshot: Snapshot
    rows: Callable[[], pa.Table]

    def polls(self) -> list[tuple[KernelState, Poll]]:
        """Return what its kernels poll, of those that do nothing else."""
        waiting = (kernel for kernel in self.snapshot.kernels if kernel.state == "waiting")
        return [(kernel, poll) for kernel in waiting for poll in kernel.polls if poll.address]

    def has_all_commands(self) -> bool:
        """Return whether `rows` has every command that its kernels sent."""
        seen = self.snapshot.shmem
        if not (self.has_rings and seen and seen.collectives is not None):
            return False
        return len(self.rows()) >= seen.picked_up + seen.host_calls


class Spins:
    """The spinning kernels of one job, whose PEs are given by their numbers."""

    def __init__(self, pes: Mapping[int, Pe]) -> None:
        self._pes = pes
        self._by_pid = {(pe.host, pe.pid): number for number, pe in pes.items()}
        apis = (poll.place.api or "" for pe in pes.values() for _, poll in pe.polls())
        self._collective = next(filter(_OF_ALL_PES.search, apis), None)

    def of(self, number: int) -> list[Spin]:
        """Return what a PE's kernels spin on."""
        return [self._spin(number, kernel, poll) for kernel, poll in self._pes[number].polls()]

    def missed_by(self, number: int) -> str | None:
        """Return the collective function in which other PEs spin, if this one surely does not."""
        kernels = self._pes[number].snapshot.kernels
        places = (poll.place for kernel in kernels for poll in kernel.polls)
        if any(kernel.more_polls for kernel in kernels):
            return None
        # Without a line table, nothing tells which functions were inlined at an instruction.
        if any(not place.source or _OF_ALL_PES.search(place.api or "") for place in places):
            return None
        return self._collective

    def _spin(self, number: int, kernel: KernelState, poll: Poll) -> Spin:
        owner: int | None = number
        address = poll.address
        if poll.peer:
            owner = self._by_pid.get((self._pes[number].host, poll.peer.pid))
            address = poll.peer.address
        if owner is None or address not in self._pes[owner].heap:
            return Spin(kernel=kernel.kernel, poll=poll, owner=owner)
        offset = address - self._pes[owner].heap.start
        writes = (self._last_write(writer, owner, offset) for writer in self._pes)
        last = max(filter(None, writes), key=lambda write: write.time, default=None)
        is_known = all(pe.heap and pe.has_all_commands() for pe in self._pes.values())
        return Spin(
            kernel=kernel.kernel,
            poll=poll,
            owner=owner,
            heap_offset=offset,
            last_write=last,
            is_unwritten=is_known and last is None,
        )

    def _last_write(self, writer: int, owner: int, offset: int) -> Write | None:
        pe = self._pes[writer]
        # Without rings, a kernel's later put would be missed.
        if not (pe.heap and pe.has_rings):
            return None
        # A command names its target by the address of the writer's own copy.
        rows, target = pe.rows(), pc.scalar(pe.heap.start + offset)
        distance = target - pc.field("dst").cast(pa.int64())
        is_write = pc.field("command").isin([*PUTS, *ATOMICS]) & (pc.field("peer") == owner)
        writes = rows.filter(is_write).filter((distance >= 0) & (distance < pc.field("bytes")))
        if not len(writes):
            return None
        [row] = writes.slice(len(writes) - 1).to_pylist()
        same_context = pc.field("source") == row["source"]
        if row["queue"] is not None:
            same_context &= pc.field("queue") == row["queue"]
        later = rows.filter(same_context & (pc.field("time") >= row["time"]))
        has_quiet = len(later.filter(pc.field("command").isin(_COMPLETING))) > 0
        return Write(
            pe=writer,
            command=row["api"] or row["command"],
            bytes=row["bytes"],
            time=row["time"],
            lacks_quiet=row["command"] in NON_BLOCKING and not has_quiet,
        )
