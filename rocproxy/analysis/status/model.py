"""What `rocproxy status` reports, and the fields of its JSON. Times are in nanoseconds."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from rocproxy.analysis.status.collectives_model import CollectiveProblem
from rocproxy.analysis.status.shmem_model import PeStatus
from rocproxy.trace.files.kernel_states import KernelFault, Poll
from rocproxy.trace.files.snapshots import Fault

# queued: not consumed. unsignalled: consumed, and its completion signal is still up.
# consumed: no signal shows whether it finished. logged: a log shows only that it was sent.
Stage = Literal["queued", "unsignalled", "consumed", "logged"]
State = Literal[
    "failed", "deadlocked", "waiting", "busy", "unfilled", "unconfirmed", "idle", "unproxied"
]


class Place(NamedTuple):
    """A "queue", "copy" or "pe" of a process, by its number."""

    process: int
    kind: str
    number: int = 0


@dataclass(frozen=True)
class Ref:
    """Identifies a packet, or a copy if `queue` is None."""

    queue: int | None
    index: int
    name: str


@dataclass(frozen=True)
class Wait:
    """A signal that a packet or copy waits for.

    `owed_by` is the unfinished work that has it as its completion signal. If there is none, the
    host must set it.
    """

    signal: int
    value: int | None  # None if it was not read
    condition: str
    owed_by: list[Ref]
    # The queue of the latest consumed packet that had it as its completion signal. Only a hint.
    last_set_by: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class HostWait:
    """Threads that are in hsa_signal_wait for a packet or copy."""

    tids: list[int]
    signal: int
    owed_by: list[Ref]


@dataclass(frozen=True)
class LoggedFault:
    """A fault as the runtime reported it in a log. What the report does not say is None."""

    gpu: int | None
    address: int | None
    kernel: str | None  # only the newest HIP names it
    message: str


@dataclass(frozen=True)
class Callback:
    """A host callback, or another handler of a signal, that has not returned."""

    tid: int
    age: int  # since it was called


@dataclass(frozen=True, kw_only=True)
class OpenCall:
    """A HIP call that has not returned, or a run of polls whose last answer was "not ready"."""

    call: int
    api: str
    tid: int | None
    stream: int | None
    range: str | None
    site: str | None
    age: int  # since it began
    polls: int | None
    poll_age: int | None  # since the last poll returned; None during one, and for other calls


@dataclass(frozen=True, kw_only=True)
class Work:
    """A packet or copy that is not known to be finished."""

    queue: int | None
    index: int
    kind: str
    kernel: str | None
    range: str | None
    call_site: str | None
    tid: int | None
    age: int  # since it was sent
    start: int | None
    stage: Stage
    completion_signal: int | None
    completion_value: int | None
    waiters: list[int]  # the threads that wait for its completion signal
    waits: list[Wait]  # only those whose condition is not met
    still_for: int | None = None  # of a copy: since an earlier copy last finished

    @property
    def ref(self) -> Ref:
        """How the `owed_by` of other work refers to this."""
        return Ref(self.queue, self.index, self.kernel or self.kind)


@dataclass(frozen=True)
class Allocation:
    """The memory that holds `address` or lies nearest to it, and the HIP call that made it."""

    address: int
    start: int
    bytes: int
    api: str
    site: str | None
    freed_by: str | None = None
    freed_at: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunningKernel:
    """With --sim-compute, a dispatch that has run for a while, or has faulted."""

    queue: int
    index: int
    kernel: str | None
    state: str  # working, waiting, calling_host or faulted
    waited: int  # since it last did more than wait
    fault: KernelFault | None
    polls: list[Poll]
    more_polls: int
    allocations: list[Allocation]  # for the addresses of `fault` and `polls`


@dataclass(kw_only=True)
class QueueStatus:
    """Where one queue stands."""

    queue: int
    gpu: int | None
    size: int | None
    reserved: int
    submitted: int
    consumed: int
    still_for: int | None  # since a packet was last consumed or finished, or work came
    error: str | None
    state: State = "idle"
    full: bool = False
    unfilled: int | None = None  # the first slot that is reserved and has room, but no packet
    oldest: Work | None = None
    presumed_finished: int = 0  # packets from `oldest` on, judging by a later barrier bit
    unfinished: list[Work] = field(default_factory=list)  # the first few after those
    more: int = 0  # how many queued packets are not listed in `unfinished`
    suspects: list[int] = field(default_factory=list)  # their indices

    @property
    def has_work(self) -> bool:
        """Whether something waits for this queue to move. An idle program's queues have none."""
        return self.reserved > self.consumed or any(map(is_awaited, self.unfinished))


@dataclass(frozen=True, kw_only=True)
class ProcessStatus:
    """One process. Each source of hangs has a list of its own."""

    process: int
    pid: int | None  # a log may tell neither this nor the host
    rank: int | None
    host: str | None
    ending: str
    exit_status: int | None
    time: int | None  # of the snapshot, on the trace's clock
    wall_time: int | None
    fault: Fault | LoggedFault | None
    queues: list[QueueStatus]
    copies: list[Work]
    host_waits: list[HostWait]
    cycles: list[list[Ref]]  # each waits for the next, and the last for the first
    shmem: PeStatus | None = None
    callback: Callback | None = None
    calls: list[OpenCall] = field(default_factory=list)  # the oldest first
    kernels: list[RunningKernel] = field(default_factory=list)

    @property
    def has_work(self) -> bool:
        """Whether a queue or the PE has work, or a thread waits for a copy."""
        if self.shmem and self.shmem.has_work:
            return True
        return any(one.has_work for one in self.queues) or any(map(is_awaited, self.copies))


@dataclass(frozen=True)
class Status:
    """Where every process of a trace stands."""

    path: str
    simulated: bool
    finished: bool  # whether the recording has ended; the program's work may not have
    processes: list[ProcessStatus]
    computed: bool = False  # whether an emulator runs the instructions of kernels
    collectives: list[CollectiveProblem] = field(default_factory=list)  # RCCL's

    def as_json(self) -> dict[str, Any]:
        """Return it as plain lists and dictionaries."""
        return asdict(self)


def is_awaited(work: Work) -> bool:
    """Return whether a thread waits for its signal. If none does, it may only have been reset."""
    return work.stage == "unsignalled" and bool(work.waiters)
