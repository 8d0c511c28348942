"""What `rocproxy status` reports about RCCL's collectives."""

from dataclasses import dataclass, field
from typing import Literal

from rocproxy.trace.files.snapshots import Collective


@dataclass(frozen=True)
class RankCall:
    """One rank's call of a collective, send or receive. `rank` is that of its process."""

    process: int
    pid: int
    rank: int | None
    start: int
    site: str | None
    returned: bool
    collective: Collective


@dataclass(frozen=True)
class Absence:
    """A rank that has not made a call which others have."""

    comm_rank: int
    last: RankCall | None  # its last call on the communicator
    ending: str | None  # of its process, if that is known
    is_certain: bool  # False if some of its calls were lost or left out


@dataclass(frozen=True)
class CollectiveProblem:
    """A collective that some ranks are `missing` from, or whose calls are a `mismatch`.

    If the missing ranks lag so far that its calls were not kept, `calls` are of a later collective.
    """

    kind: Literal["missing", "mismatch"]
    communicator: str
    sequence: int
    calls: list[RankCall]
    missing: list[Absence] = field(default_factory=list)
