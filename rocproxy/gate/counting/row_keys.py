"""The keys that a row counts towards, and the amounts that it adds to them.

A copy or fill counts once, as in `analysis.transfers`: by its call, or else by its pieces.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from rocproxy.analysis.collectives import collective_keys
from rocproxy.analysis.counts import (
    COUNTED_TABLES,
    SIZE_GROUPS,
    UNKNOWN_KEYS,
    KeyCounter,
    Keys,
    is_known,
    work_keys,
)
from rocproxy.analysis.statistics import Integers
from rocproxy.analysis.transfers import WITHOUT_CALLS, WITHOUT_KERNELS
from rocproxy.gate import keys
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.hip_errors import failure_of

WITHOUT_SHAPES = "shapes"
"""What a baseline of format 1 lacks, besides the blind spots of `analysis.transfers`."""

_SET_UP = ("allocate", "free", "load", "create", "update", "destroy", "capture")
_USE_A_STREAM = ("graph_launch", "copy", "fill", "record", "wait", "callback", "synchronize")
_OF_RCCL = ("operation", "by_rccl")
_EXTENTS = [f"{extent}_{axis}" for extent in ("grid", "workgroup") for axis in "xyz"]

Row = Mapping[str, Any]


def counted_tables(lacks: Collection[str]) -> list[str]:
    """Return the tables that the gate reads."""
    return [*COUNTED_TABLES, *([] if WITHOUT_CALLS in lacks else ["calls"])]


class RowKeys:
    """Gives the keys of one table's rows. In the processes `by_workers`, no piece has a call."""

    def __init__(self, table: str, lacks: Collection[str], by_workers: Collection[int]) -> None:
        self.table, self._lacks, self._by_workers = table, lacks, by_workers
        self._hides = not UNKNOWN_KEYS.keys().isdisjoint(lacks)
        self._has_shapes = table == "packets" and WITHOUT_SHAPES not in lacks
        self._counter = KeyCounter(table, lacks) if table != "calls" else None
        sender = ["api", "stream", "tid"]
        own = {
            "packets": ["origin", "transfer", "direction", *sender],
            "copies": sender,
            "calls": ["kind", "captured", "result", "direction", "host_memory", *sender, *_OF_RCCL],
        }
        self.key_columns = [
            *(self._counter.key_columns if self._counter else ()),
            *own.get(table, ()),
        ]
        """What `keys` needs of a row, besides `has_call` and `process`."""
        self.columns = [*self.key_columns, "bytes", *(["call"] if table in own else [])]
        if self._has_shapes:
            self.columns += [*_EXTENTS, "scratch"]

    def keys(self, row: Row) -> Keys:
        """Return a row's keys, the most specific first."""
        if self._counter is None:
            found = _call_keys(row)
        else:
            found = self._counter.keys([row[name] for name in self._counter.key_columns])
        if self.table == "copies" and not self._is_alone(row):
            found = (f"pieces.{row['direction'] or 'unknown'}",)
        if self.table == "packets" and row["kind"] == "dispatch":
            found += self._dispatch_keys(row, found[0])
        return tuple(key for key in found if is_known(key, self._lacks)) if self._hides else found

    def sizes(self, part: Columns) -> dict[str, Integers]:
        """Return what each row adds to the keys of each group that adds up sizes."""
        sizes = dict.fromkeys(SIZE_GROUPS.values(), part.numbers("bytes").astype(np.int64))
        if self._has_shapes:
            items, workgroups = np.ones((2, len(part)), np.int64)
            for axis in "xyz":
                grid = part.numbers(f"grid_{axis}", 1).astype(np.int64)
                if (grid > 1).any():
                    items *= grid
                    workgroups *= -(-grid // part.numbers(f"workgroup_{axis}", 1).clip(1))
            sizes |= {"items": items, "workgroups": workgroups}
            sizes["scratch"] = part.numbers("scratch").astype(np.int64)
            sizes["unordered"] = (~part.numbers("barrier", True)).astype(np.int64)
        return sizes

    def is_set_up(self, row: Row) -> bool:
        """Say whether a row is a call that a program may make whenever it first needs to."""
        return self.table == "calls" and (row["kind"] in _SET_UP or row["captured"])

    def stream_user(self, row: Row, row_keys: Keys) -> str | None:
        """Return the key by which a row shows what its stream is used for, if it does."""
        if row.get("stream") is None or WITHOUT_CALLS in self._lacks:
            return None
        if self.table == "calls":
            is_work = row["kind"] in _USE_A_STREAM and not row["captured"]
            return f"calls.{row['api']}" if is_work else None
        return row_keys[0] if row.get("origin") == "user" else None

    def _dispatch_keys(self, row: Row, kernel_key: str) -> Keys:
        found: Keys = ()
        if self._has_shapes and row["origin"] == "user":
            symbol = kernel_key.removeprefix("kernels.")
            found = tuple([f"{group}.{symbol}" for group in keys.SHAPES])
        if row["transfer"] and WITHOUT_KERNELS not in self._lacks and self._is_alone(row):
            found += _transfer_keys(row["transfer"], row["direction"])
        return found

    def _is_alone(self, piece: Row) -> bool:
        """Say whether no call counts for a piece of a copy or fill."""
        if WITHOUT_CALLS in self._lacks or piece["api"] == "hipGraphLaunch":
            return True
        return not piece["has_call"] and piece["process"] not in self._by_workers


class WorkKeys(RowKeys):
    """Gives the keys of the rows of `counters`."""

    def __init__(self) -> None:
        self.table, self.key_columns = "counters", ["symbol", "origin"]
        self.columns = [*self.key_columns, *keys.WORK]

    def keys(self, row: Row) -> Keys:
        """Return a row's keys. HIP's own kernels have none."""
        return work_keys(row["symbol"], row["origin"])

    def sizes(self, part: Columns) -> dict[str, Integers]:
        """Return what each row adds to the keys of each group."""
        return {group: part.numbers(group) for group in keys.WORK}


def _call_keys(row: Row) -> Keys:
    if row["by_rccl"]:  # What RCCL asks of HIP depends on the timing of its threads.
        return ()
    if row["captured"]:
        return (keys.CAPTURED,)
    if row["kind"] == "launch":  # which its kernel counts for
        return ()
    if row["kind"] == "collective" and not failure_of(row["api"], row["result"]):
        return collective_keys(row["operation"])
    own = f"calls.{row['api']}"
    if row["kind"] not in ("copy", "fill") or row["result"]:
        return (own,)
    found = (*_transfer_keys(row["kind"], row["direction"]), own)
    if row["kind"] == "copy" and row["host_memory"] == "pageable":
        found += (f"pageable.{row['direction'] or 'unknown'}",)
    return found


def _transfer_keys(verb: str, direction: str | None) -> Keys:
    if verb == "fill":
        return keys.FILLS, keys.FILLED
    return f"copies.{direction or 'unknown'}", f"bytes.{direction or 'unknown'}"
