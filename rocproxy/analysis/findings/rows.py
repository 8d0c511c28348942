"""The columns of `packets` that the rules need, as plain arrays."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import runs_by
from rocproxy.trace.tables.packets import BARRIERS, SHAPE

UNKNOWN = -1
"""Stands for a null among the numbers."""

SMALL_GRID = 16384
"""A grid of at most this many work-items leaves most of any recent GPU unused."""

TINY_BYTES = 8192
"""Up to this size a copy's cost is its overhead."""

# For a copy of unknown size: HIP's copy kernels move at most 16 bytes per work-item, and round the
# grid up to 256 or 512.
_TINY_COPY_GRID = 512

_MUCH_SCRATCH = 256  # bytes for each work-item; many tuned kernels spill a few registers
_SMALL_WORKGROUP = 16  # at most half of the narrowest wavefront
_MANY_WORKGROUPS = 64  # for each work-item in one; with fewer, the GPU has lanes to spare anyway

# These calls end in a barrier with a signal, as a synchronisation does, but return at once.
_NOT_WAITING = re.compile(r"hip\w*(EventRecord|WaitEvent|Query|Launch|Callback|Async)")
# After a barrier from one of these, the program wants later work to wait for earlier work.
_ORDERING = re.compile(r"hip\w*(Synchronize|StreamWait|Free$|Memcpy(?!\w*Async))")


class Is(IntEnum):
    """What a packet can be. Each is a bit in the column `traits`."""

    DISPATCH = 0
    LAUNCH = 1  # a dispatch of the program's own
    BARRIER = 2
    BARRIER_VALUE = 3
    SIGNALLING = 4  # has a completion signal
    WAITING = 5  # waits for a signal; set only if the trace has GPU times
    SYNC = 6  # a barrier as a synchronisation sends it
    ORDERED = 7  # has the barrier bit
    SYSTEM = 8  # has a fence of that scope
    SMALL = 9
    COPY = 10
    TINY_COPY = 11
    REPLAYED = 12  # by hipGraphLaunch
    MUCH_SCRATCH = 13
    SMALL_WORKGROUPS = 14
    ORDERING = 15  # a barrier from a call that makes the host or a stream wait
    FOR_COPY = 16  # sent by a call that copies or fills
    FOR_LAUNCH = 17  # sent by a call that launches
    SIZED_COPY = 18
    UPLOAD = 19
    READ_BACK = 20
    MOVE = 21  # a copy between device buffers
    IMPORTED = 22


_TRAIT_COLUMNS = (
    *("kind", "origin", "transfer", "header", "completion_signal"),
    *("scratch", "bytes", "direction", *SHAPE),
)


@dataclass(frozen=True)
class Rows:
    """Packets of one queue and one part. A text column holds positions in its `names`."""

    columns: dict[str, NDArray[Any]]
    names: dict[str, NDArray[np.object_]]

    def __len__(self) -> int:
        return len(self.columns["index"])

    def between(self, low: int, high: int) -> "Rows":
        """Return the rows with `low` <= index < `high`."""
        first, end = self.columns["index"].searchsorted((low, high))
        return Rows({name: all_[first:end] for name, all_ in self.columns.items()}, self.names)

    def text(self, column: str, row: int) -> str | None:
        """Return a row's kernel, range or site."""
        code = self.columns[column][row] if column in self.columns else UNKNOWN
        return None if code == UNKNOWN else sys.intern(self.names[column][code])


def needed(kept: Sequence[str]) -> list[str]:
    """Return the columns of `packets` from which `by_queue` makes rows with the columns `kept`."""
    companions = {"site": "api", "stream": "api", "end": "dep_signal_0"}
    return [*_TRAIT_COLUMNS, *kept, *(companions[name] for name in kept if name in companions)]


def by_queue(
    part: Columns, kept: Sequence[str], more: Mapping[str, NDArray[Any]]
) -> Iterator[tuple[int, Rows]]:
    """Yield each queue's rows in `part`, with their `traits`, sizes, columns `kept` and `more`."""
    arrays = {name: _volume(part, name) for name in ("grid", "workgroup")} | dict(more)
    arrays["scratch"] = part.numbers("scratch").astype(np.float32)
    arrays["traits"] = _traits(part, kept, arrays)
    if part.is_imported:
        arrays["traits"] |= 1 << Is.IMPORTED
    names = {}
    for name in kept:
        if part.is_text(name):
            arrays[name], names[name] = part.texts(name)
        else:
            arrays[name] = part.numbers(name, UNKNOWN)
    for queue, rows in _positions(part.numbers("queue")):
        ours = Rows({name: values[rows] for name, values in arrays.items()}, dict(names))
        _drop_unused_names(ours)
        yield queue, ours


def _positions(queues: NDArray[np.int64]) -> Iterator[tuple[int, slice | NDArray[np.intp]]]:
    order, firsts = runs_by(queues)
    for first, end in pairwise([*firsts.tolist(), len(queues)]):
        # A slice saves the copy, but keeps the whole part in memory as long as the rows are kept.
        if order is None and 4 * (end - first) >= len(queues):
            yield int(queues[first]), slice(first, end)
        else:
            rows = np.arange(first, end) if order is None else order[first:end]
            yield int(queues[rows[0]]), rows


def _drop_unused_names(rows: Rows) -> None:
    # Otherwise a queue with few packets would keep all the names of every part, and a program
    # may give a range a new name in every step.
    for column, names in rows.names.items():
        if len(names) > 4 * len(rows) + 256:
            codes = rows.columns[column]
            rows.names[column] = names[codes]
            rows.columns[column] = np.where(codes == UNKNOWN, UNKNOWN, np.arange(len(rows)))


def _volume(part: Columns, name: str) -> NDArray[Any]:
    volume = part.numbers(f"{name}_x").astype(np.float32)  # an integer could overflow
    for axis in "yz":
        volume *= part.numbers(f"{name}_{axis}").astype(np.float32)
    return volume


def _traits(
    part: Columns, kept: Sequence[str], sizes: dict[str, NDArray[Any]]
) -> NDArray[np.uint32]:
    kinds, header = part.texts("kind"), part.numbers("header").astype(np.uint16)
    dispatch, copy = kinds.among("dispatch"), part.texts("transfer").among("copy")
    signalling = part.numbers("completion_signal") != 0
    grid, workgroup = sizes["grid"], sizes["workgroup"]
    masks: dict[Is, Mask] = {
        Is.DISPATCH: dispatch,
        Is.LAUNCH: dispatch & ~part.texts("origin").among("runtime"),
        Is.BARRIER: kinds.among(*BARRIERS),
        Is.BARRIER_VALUE: kinds.among("barrier_value"),
        Is.SIGNALLING: signalling,
        Is.SYNC: signalling & kinds.among("barrier_and"),
        Is.ORDERED: header & 0x100 != 0,
        Is.SYSTEM: header & 0x1400 != 0,  # the high bit of each scope
        Is.SMALL: (grid > 0) & (grid <= SMALL_GRID),
        Is.COPY: copy,
        Is.MUCH_SCRATCH: sizes["scratch"] >= _MUCH_SCRATCH,
        Is.SMALL_WORKGROUPS: (workgroup > 0)
        & (workgroup <= _SMALL_WORKGROUP)
        & (grid >= _MANY_WORKGROUPS * workgroup * workgroup),
    }
    if copy.any():
        sized, directions = part.known("bytes"), part.texts("direction")
        has_tiny_grid = (grid > 0) & (grid <= _TINY_COPY_GRID)
        masks |= {
            Is.SIZED_COPY: copy & sized,
            Is.TINY_COPY: copy
            & np.where(sized, part.numbers("bytes") <= TINY_BYTES, has_tiny_grid),
            Is.UPLOAD: directions.among("host_to_device"),
            Is.READ_BACK: directions.among("device_to_host"),
            Is.MOVE: directions.among("device_to_device"),
        }
    if "end" in kept:
        masks[Is.WAITING] = part.numbers("dep_signal_0") != 0
    if "site" in kept or "stream" in kept:
        apis = part.texts("api")
        masks[Is.SYNC] &= ~apis.among(*filter(_NOT_WAITING.match, apis.names))
        masks[Is.REPLAYED] = apis.among(*(name for name in apis.names if "GraphLaunch" in name))
        masks[Is.ORDERING] = masks[Is.BARRIER] & apis.among(*filter(_ORDERING.match, apis.names))
        masks[Is.FOR_COPY] = apis.among(*(name for name in apis.names if "Mem" in name))
        masks[Is.FOR_LAUNCH] = apis.among(*(name for name in apis.names if "LaunchKernel" in name))
    traits = np.zeros(len(part), np.uint32)
    for trait, mask in masks.items():
        if mask.any():
            traits |= mask * np.uint32(1 << trait)
    return traits
