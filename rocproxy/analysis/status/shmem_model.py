"""What `rocproxy status` reports of a rocSHMEM PE. Times are in nanoseconds."""

from dataclasses import dataclass, field
from typing import Literal

from rocproxy.trace.files.kernel_states import Poll
from rocproxy.trace.tables.shmem_commands import COLLECTIVES

# queued: picked up, not submitted. submitted: nothing tells whether it finished.
# unfinished: a host call that has not returned or, with --shmem-api, a command with no answer yet.
CommandStage = Literal["queued", "submitted", "unfinished", "finished"]


@dataclass(frozen=True, kw_only=True)
class ShmemCommand:
    """A rocSHMEM command or host call."""

    source: str
    queue: int | None
    seq: int | None
    command: str
    api: str | None
    peer: int | None
    bytes: int | None
    tid: int | None
    range: str | None
    age: int
    stage: CommandStage


@dataclass(frozen=True)
class Collective:
    """The first collective of a series that some PEs have reached, and others have not."""

    # world: device barriers and syncs of all PEs. team: other device collectives. host: the host's.
    series: str
    entered: int  # how many of the series this PE has reached
    number: int  # from 1
    absent: list[int]


@dataclass(frozen=True, kw_only=True)
class Write:
    """A put or an atomic."""

    pe: int  # that sent it
    command: str
    bytes: int
    time: int
    lacks_quiet: bool  # it is non-blocking, and no quiet or barrier of its context follows it


@dataclass(frozen=True, kw_only=True)
class Spin:
    """With --sim-compute, an address that a PE's kernel keeps polling."""

    kernel: str | None
    poll: Poll
    owner: int | None  # the PE that allocated the memory
    heap_offset: int | None = None  # if it is known to lie in that PE's heap
    last_write: Write | None = None
    is_unwritten: bool = False  # all commands are known, and none wrote there


@dataclass(frozen=True, kw_only=True)
class PeStatus:
    """Where a rocSHMEM PE stands."""

    pe: int
    picked_up: int
    submitted: int
    host_calls: int
    heartbeat_age: int | None  # since its progress thread last went round its loop
    knows_completion: bool
    last: list[ShmemCommand]
    unfinished: list[ShmemCommand]  # the oldest few that are known to be unfinished
    collectives: list[Collective]
    uncompared: list[int]  # PEs that are not in the trace, or lack commands
    spins: list[Spin] = field(default_factory=list)
    missed: str | None = None  # the collective function in which other PEs spin, and it does not

    @property
    def queued(self) -> int:
        """How many commands are picked up and not submitted."""
        return self.picked_up - self.submitted

    @property
    def has_work(self) -> bool:
        """Whether a command waits for the proxy, or the PE for others in a collective."""
        if self.queued > 0 or any(
            one.stage == "unfinished" and one.source == "device" for one in self.unfinished
        ):
            return True
        # A PE that is outside a team never reaches its collectives.
        ahead = any(one.entered >= one.number and one.series != "team" for one in self.collectives)
        latest = {one.source: one for one in self.last}.values()
        return ahead and any(
            one.command in COLLECTIVES and one.stage != "finished" for one in latest
        )
