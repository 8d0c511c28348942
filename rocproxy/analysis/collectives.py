"""Counts RCCL's collectives, sends and receives. It does not import pandas."""

from typing import NamedTuple

import numpy as np

from rocproxy.analysis.aggregate import aggregate
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.files.listing import Part
from rocproxy.trace.hip_errors import RCCL_IN_PROGRESS
from rocproxy.trace.stored import StoredTrace


class Use(NamedTuple):
    """One operation on a communicator, in the processes of one `rank` of the job."""

    rank: int | None
    communicator: str | None
    comm_size: int | None
    operation: str


Totals = dict[Use, tuple[int, int]]
"""The calls, and their bytes."""


def collective_keys(operation: str) -> tuple[str, str]:
    """Return the keys of an operation's calls and of their bytes."""
    return f"rccl.{operation}", f"rccl_bytes.{operation}"


def rccl_processes(trace: StoredTrace) -> set[int]:
    """Return the processes that called RCCL."""
    rows = trace.rows("processes", ["process", "uses_rccl"])
    return {row["process"] for row in rows if row["uses_rccl"]}


def rccl_parts(trace: StoredTrace) -> list[Part]:
    """Return the parts of `calls` that can have RCCL's."""
    processes = rccl_processes(trace)
    return [part for part in trace.parts("calls") if part.process in processes] if processes else []


def count_collectives(trace: StoredTrace) -> Totals:
    """Add up those that were sent, and so neither failed nor were captured into a graph."""
    totals: Totals = aggregate(trace, "calls", [_CollectiveCounter()], only=rccl_parts(trace))[0]
    return totals


class _CollectiveCounter:
    columns = (*Use._fields, "kind", "captured", "result", "bytes")

    def empty(self) -> Totals:
        return {}

    def of_part(self, part: Columns) -> Totals:
        is_sent = np.isin(part.numbers("result"), (0, RCCL_IN_PROGRESS)) & ~part.numbers("captured")
        if not (chosen := is_sent & part.among("kind", "collective")).any():
            return {}
        groups = Groups(rows := part.where(chosen), Use._fields)
        sizes = np.zeros(len(groups.sizes), np.int64)
        np.add.at(sizes, groups.codes(), rows.numbers("bytes"))
        counts = zip(groups.counts().items(), sizes.tolist(), strict=True)
        return {Use(*values): (calls, size) for (values, calls), size in counts}

    def merge(self, earlier: Totals, later: Totals) -> Totals:
        for use, (calls, size) in later.items():
            before = earlier.get(use, (0, 0))
            earlier[use] = before[0] + calls, before[1] + size
        return earlier
