"""A snapshot: where a process's queues stood at one moment, and what their signals held.

The trace keeps each process's latest in `status/<process>.json`. Times are on the trace's clock.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rocproxy.errors import TraceError
from rocproxy.trace.files import store
from rocproxy.trace.files.kernel_states import KernelState
from rocproxy.trace.records import from_json


@dataclass(frozen=True)
class QueueSnapshot:
    """A queue's indices, as `packets` counts them."""

    queue: int
    reserved: int
    submitted: int
    consumed: int
    moved: int  # when a packet was last consumed or finished, or work came to an empty queue
    grew: int  # when `submitted` last rose


@dataclass(frozen=True)
class SignalSnapshot:
    """A signal of which something is known."""

    handle: int
    value: int | None  # None once it is destroyed
    spent: int | None  # when it was last seen at or below zero
    waiters: list[int]  # the threads that are in hsa_signal_wait for it
    on_gpu: bool  # a recent packet or copy names it
    advanced: int | None = None  # when a copy that was sent before its own last finished

    @property
    def is_up(self) -> bool:
        """Whether it is above zero, as a completion signal is until its work ends."""
        return self.value is not None and self.value > 0


@dataclass(frozen=True)
class CallbackSnapshot:
    """A handler of a signal that is running. HIP runs host callbacks in those."""

    tid: int
    since: int


@dataclass(frozen=True)
class Collective:
    """The columns of `calls` that place one of RCCL's calls among those of the other ranks."""

    operation: str
    communicator: str
    comm_rank: int | None
    comm_size: int
    sequence: int
    peer: int | None
    bytes: int | None
    datatype: str | None
    reduction: str | None


@dataclass(frozen=True)
class CallSnapshot:
    """A HIP call that has not returned, or a run of polls whose last answer was "not ready"."""

    call: int
    api: str
    tid: int | None
    stream: int | None
    range: str | None
    site: str | None
    start: int
    polls: int | None = None
    last_poll: int | None = None
    collective: Collective | None = None


@dataclass(frozen=True)
class Fault:
    """A memory fault. The driver names no queue."""

    gpu: int
    address: int


@dataclass(frozen=True)
class ShmemSnapshot:
    """Where a rocSHMEM PE stands."""

    picked_up: int
    submitted: int
    host_calls: int
    heartbeat: int | None  # a recent turn of its progress thread
    # How many it has entered: of the `world`, a `team`, or the `host`. None if it lacks commands.
    collectives: dict[str, int] | None
    at_collective: bool  # its last command or host call is one
    host_polls: int = 0  # those of `host_calls` that only wait or test

    @property
    def position(self) -> tuple[int, int, int]:
        """The counts that rise when the PE makes progress."""
        return self.picked_up, self.submitted, self.host_calls - self.host_polls

    @property
    def may_have_work(self) -> bool:
        """Whether a command waits for the proxy, or the PE may wait in a collective."""
        return self.picked_up > self.submitted or self.at_collective


@dataclass(frozen=True)
class Snapshot:
    """One process at one moment."""

    launch: str
    running: bool
    time: int
    queues: list[QueueSnapshot]
    signals: list[SignalSnapshot]
    fault: Fault | None = None
    # From the moment of the last queue error or fault, which a program may outlive.
    signals_at_error: list[SignalSnapshot] = field(default_factory=list)
    shmem: ShmemSnapshot | None = None
    callback: CallbackSnapshot | None = None
    calls: list[CallSnapshot] = field(default_factory=list)
    kernels: list[KernelState] = field(default_factory=list)

    @property
    def may_have_work(self) -> bool:
        """Whether a queue has unconsumed packets, a thread waits for the GPU, or a PE has work."""
        if self.shmem and self.shmem.may_have_work:
            return True
        return any(queue.reserved > queue.consumed for queue in self.queues) or any(
            signal.on_gpu and signal.waiters and signal.is_up for signal in self.signals
        )


def write_snapshot(trace: Path, process: int, snapshot: Snapshot) -> None:
    """Replace a process's snapshot, atomically."""
    (trace / store.STATUS).mkdir(exist_ok=True)
    with store.replacing(_path(trace, process)) as hidden:
        # With `asdict` and an indent, a busy queue's snapshot would take as long as its packets.
        hidden.write_text(json.dumps(snapshot, default=vars))


def read_snapshot(trace: Path, process: int) -> Snapshot | None:
    """Return a process's latest snapshot, or None if it has none."""
    path = _path(trace, process)
    try:
        return from_json(Snapshot, json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise TraceError(f"Cannot read {path}: {error}. Remove it to see the rest.") from error


def running_snapshots(trace: Path, launch: str) -> dict[int, Snapshot]:
    """Return the snapshots of a launch's running processes, by process."""
    return {n: one for n, one in _snapshots(trace) if one.running and one.launch == launch}


def has_kernel_fault(trace: Path) -> bool:
    """Say whether the simulator has stopped a kernel of any process."""
    return any(kernel.fault for _, one in _snapshots(trace) for kernel in one.kernels)


def _snapshots(trace: Path) -> Iterator[tuple[int, Snapshot]]:
    for path in sorted((trace / store.STATUS).glob("*.json")):
        if path.stem.isdecimal() and (snapshot := read_snapshot(trace, int(path.stem))):
            yield int(path.stem), snapshot


def _path(trace: Path, process: int) -> Path:
    return trace / store.STATUS / f"{process:06}.json"
