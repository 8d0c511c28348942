"""What a snapshot says of the kernels that the simulator's emulator runs."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SourceLine:
    """A line of a kernel's source."""

    file: str
    line: int | None  # None if the compiler made the instruction from several lines
    function: str | None


@dataclass(frozen=True)
class WorkItem:
    """One work-item, at one instruction."""

    pc: int
    workgroup: list[int]
    work_item: list[int]  # within its work-group
    source: SourceLine | None = None  # None if the code has no line table
    api: str | None = None  # the function of rocSHMEM's that it is in, called at `source`


@dataclass(frozen=True)
class KernelFault:
    """Why a kernel stopped."""

    kind: str  # read, write, fetch, misaligned, scratch, instruction, trap or launch
    place: WorkItem
    address: int
    detail: str  # the instruction's name and encoding, or why it could not be launched


@dataclass(frozen=True)
class PeerAddress:
    """Where memory of another process lies in that process."""

    pid: int
    address: int


@dataclass(frozen=True)
class Poll:
    """Waves that read one address again and again. With address 0, just where a wave is."""

    place: WorkItem
    address: int
    value: int
    waves: int
    peer: PeerAddress | None = None  # if another process allocated the memory


@dataclass(frozen=True)
class KernelState:
    """A dispatch that has run for a while, or has faulted."""

    queue: int
    index: int
    kernel: str | None
    state: str  # working, waiting, calling_host or faulted
    worked: int  # when it last did more than wait
    fault: KernelFault | None = None
    polls: list[Poll] = field(default_factory=list)
    more_polls: int = 0
