"""What the rules read of packets, as plain arrays."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace.schema import BARRIERS

Mask = NDArray[np.bool_]

UNKNOWN = -1
"""Stands for a null among the numbers."""

SMALL_GRID = 16384
"""Work-items that leave most of any recent GPU unused."""

# HIP's copy kernels move at most 16 bytes per work-item, and round the grid up to 256 or 512.
_TINY_COPY_GRID = 512

# They end in a barrier with a signal, as a synchronisation does, but return at once.
_NOT_WAITING = r"^hip\w*(EventRecord|WaitEvent|Query|Launch|Callback|Async)"


class Is(IntEnum):
    """What a packet can be. Each is a bit in the column `traits`."""

    DISPATCH = 0
    LAUNCH = 1  # a dispatch of the program's own
    BARRIER = 2
    BARRIER_VALUE = 3
    SIGNALLING = 4
    WAITING = 5  # for a signal; known only beside GPU times
    SYNC = 6  # a barrier as a synchronisation sends it
    ORDERED = 7  # has the barrier bit
    SYSTEM = 8  # has a fence of that scope
    SMALL = 9
    COPY = 10
    TINY_COPY = 11
    REPLAYED = 12  # by hipGraphLaunch, according to its stack


_TRAIT_COLUMNS = (
    *("kind", "origin", "transfer", "header", "completion_signal"),
    *("grid_x", "grid_y", "grid_z"),
)
_TEXT_COLUMNS = ("kernel", "range", "site")


@dataclass(frozen=True)
class Rows:
    """Packets of one queue and one part. A text column holds positions in its `names`."""

    columns: dict[str, NDArray[Any]]
    names: dict[str, "pd.Index[str]"]

    def __len__(self) -> int:
        return len(self.columns["index"])

    def between(self, low: int, high: int) -> "Rows":
        """Return those with an index from `low` to before `high`."""
        first, end = self.columns["index"].searchsorted((low, high))
        return Rows({name: all_[first:end] for name, all_ in self.columns.items()}, self.names)

    def text(self, column: str, row: int) -> str | None:
        """Return a row's kernel, range or site."""
        code = self.columns[column][row] if column in self.columns else UNKNOWN
        return None if code == UNKNOWN else sys.intern(self.names[column][code])


def needed(kept: Sequence[str]) -> list[str]:
    """Return the columns of `packets` from which `by_queue` makes rows with the columns `kept`."""
    companions = {"site": "api", "end": "dep_signal_0"}
    return [*_TRAIT_COLUMNS, *kept, *(companions[name] for name in kept if name in companions)]


def by_queue(part: pd.DataFrame, kept: Sequence[str]) -> Iterator[tuple[int, Rows]]:
    """Yield the rows of each queue in `part`, with their `traits` and the columns `kept`."""
    arrays: dict[str, NDArray[Any]] = {"traits": _traits(part, kept)}
    names = {}
    for name in kept:
        if name in _TEXT_COLUMNS:
            arrays[name], names[name] = _coded(part[name])
        else:
            arrays[name] = _numbers(part[name], UNKNOWN)
    for queue, rows in _positions(part["queue"].to_numpy()):
        ours = Rows({name: values[rows] for name, values in arrays.items()}, dict(names))
        _drop_unused_names(ours)
        yield queue, ours


def _positions(queues: NDArray[np.int64]) -> Iterator[tuple[int, slice | NDArray[np.intp]]]:
    order = np.argsort(queues, kind="stable")  # quick, since they come in long runs
    ends = np.flatnonzero(np.diff(queues.take(order))) + 1
    for rows in np.split(order, ends):
        first, end = int(rows[0]), int(rows[-1]) + 1
        # A slice saves the copy, but keeps the whole part in memory while the rows wait.
        whole = end - first == len(rows) and 4 * len(rows) >= len(queues)
        yield int(queues[first]), slice(first, end) if whole else rows


def _drop_unused_names(rows: Rows) -> None:
    # Else a quiet queue would keep the names of every part, and a range may have one per step.
    for column, names in rows.names.items():
        if len(names) > 4 * len(rows) + 256:
            codes = rows.columns[column]
            rows.names[column] = names[codes]
            rows.columns[column] = np.where(codes == UNKNOWN, UNKNOWN, np.arange(len(rows)))


def _traits(part: pd.DataFrame, kept: Sequence[str]) -> NDArray[np.uint16]:
    kind = _coded(part["kind"])
    dispatch, barrier_value = _among(kind, ["dispatch"]), _among(kind, ["barrier_value"])
    header = _numbers(part["header"], 0)
    signalling = _numbers(part["completion_signal"], 0) != 0
    copy = _among(_coded(part["transfer"]), ["copy"])
    grid = _numbers(part["grid_x"], 0).astype(np.float32)  # an integer could overflow
    grid *= _numbers(part["grid_y"], 0)
    grid *= _numbers(part["grid_z"], 0)
    masks = {
        Is.DISPATCH: dispatch,
        Is.LAUNCH: dispatch & ~_among(_coded(part["origin"]), ["runtime"]),
        Is.BARRIER: _among(kind, BARRIERS),
        Is.BARRIER_VALUE: barrier_value,
        Is.SIGNALLING: signalling,
        Is.SYNC: signalling & _among(kind, ["barrier_and"]),
        Is.ORDERED: header & 0x100 != 0,
        Is.SYSTEM: header & 0x1400 != 0,  # the high bit of each scope
        Is.SMALL: (grid > 0) & (grid <= SMALL_GRID),
        Is.COPY: copy,
        Is.TINY_COPY: copy & (grid > 0) & (grid <= _TINY_COPY_GRID),
    }
    if "end" in kept:
        masks[Is.WAITING] = _numbers(part["dep_signal_0"], 0) != 0
    if "site" in kept and len((api := _coded(part["api"]))[1]):
        masks[Is.SYNC] &= ~_among(api, api[1][api[1].str.match(_NOT_WAITING)])
        masks[Is.REPLAYED] = _among(api, api[1][api[1].str.contains("GraphLaunch")])
    traits = np.zeros(len(part), np.uint16)
    for trait, mask in masks.items():
        traits |= mask * np.uint16(1 << trait)
    return traits


_Coded = tuple[NDArray[Any], "pd.Index[str]"]


def _coded(column: "pd.Series[Any]") -> _Coded:
    values: Any = column.array
    return values.codes, values.categories


def _among(coded: _Coded, wanted: "Sequence[str] | pd.Index[str]") -> Mask:
    codes, names = coded
    found = np.zeros(len(codes), bool)
    for code, name in enumerate(names.tolist()):
        if name in wanted:
            found |= codes == code
    return found


def _numbers(column: "pd.Series[Any]", null: int) -> NDArray[Any]:
    """Return integers in their own width, and without a copy if none is null."""
    values: Any = column.array
    numbers: NDArray[Any] = values.to_numpy(values.dtype.numpy_dtype, na_value=null)
    return numbers
