"""The kernels that the simulator runs or has stopped, and the memory that they name."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rocproxy.analysis.status.model import Allocation, RunningKernel
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files.kernel_states import KernelState
from rocproxy.trace.files.snapshots import Snapshot
from rocproxy.trace.stored import schema_of

_COLUMNS = ["process", "call", "kind", "api", "handle", "bytes", "result", "site"]
# An index of 32 bits can go this far astray. Further away, the nearest allocation says nothing.
_FARTHEST = 1 << 35


def running_kernels(trace: Trace, process: int, snapshot: Snapshot) -> list[RunningKernel]:
    """Return the kernels of a snapshot, with the allocations that their addresses lie at."""
    wanted = {address for one in snapshot.kernels for address in _addresses(one)}
    nearest = _nearest(trace, process, wanted) if wanted else {}
    return [
        RunningKernel(
            **{name: getattr(one, name) for name in ("queue", "index", "kernel", "state")},
            waited=0 if one.state == "working" else max(snapshot.time - one.worked, 0),
            fault=one.fault,
            polls=one.polls,
            more_polls=one.more_polls,
            allocations=[nearest[address] for address in _addresses(one) if address in nearest],
        )
        for one in snapshot.kernels
    ]


def _addresses(kernel: KernelState) -> list[int]:
    if kernel.fault:
        return [kernel.fault.address] if kernel.fault.kind in ("read", "write") else []
    return [*dict.fromkeys(poll.address for poll in kernel.polls if poll.address and not poll.peer)]


def _nearest(trace: Trace, process: int, addresses: set[int]) -> dict[int, Allocation]:
    """Return for each address the last allocation that held it, or else the nearest live one."""
    live: dict[int, Allocation] = {}
    freed: dict[int, Allocation] = {}  # by the address that it held
    for kind, api, start, size, site in _memory_calls(trace, process):
        if kind == "allocate":
            live[start] = Allocation(0, start, size or 0, api, site)
        elif gone := live.pop(start, None):
            held = (address for address in addresses if not _distance(gone, address))
            freed |= dict.fromkeys(held, replace(gone, freed_by=api, freed_at=site))
    found = {}
    for address in addresses:
        near = min(live.values(), key=lambda one: _distance(one, address), default=None)
        if near is None or _distance(near, address):
            near = freed.get(address, near)
        if near and _distance(near, address) <= min(_FARTHEST, address):
            found[address] = replace(near, address=address)
    return found


def _memory_calls(
    trace: Trace, process: int
) -> Iterator[tuple[str, str, int, int | None, str | None]]:
    """Yield the kind, function, address, size and site of each allocation and free, in order."""
    schema = schema_of("calls", _COLUMNS)
    for part in trace.parts("calls"):
        if part.process == process:
            calls: Columns = part.columns(schema)
            is_wanted = calls.among("kind", "allocate", "free") & (calls.numbers("result") == 0)
            rows = np.flatnonzero(is_wanted & (calls.numbers("handle") != 0))
            rows = rows[calls.numbers("call")[rows].argsort()]
            names = "kind", "api", "handle", "bytes", "site"
            yield from zip(*(calls.values(name, rows) for name in names), strict=True)


def _distance(allocation: Allocation, address: int) -> int:
    return max(allocation.start - address, address + 1 - allocation.start - allocation.bytes, 0)
