"""The work that kernels did, from the table `counters`. It does not import pandas.

A wave that waits for a value retries, and the emulator leaves the retries out. But whether it has
to wait at all can depend on timing, and so can a few instructions around each wait.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from rocproxy.analysis.aggregate import aggregate
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.stored import StoredTrace
from rocproxy.trace.tables.counters import FIGURES

WORK_GROUPS = {
    "instructions": "instructions of {}",
    "bytes_read": "bytes read by {}",
    "bytes_written": "bytes written by {}",
    "peer_reads": "reads of peers' memory by {}",
    "peer_writes": "writes to peers' memory by {}",
    "peer_atomics": "atomics on peers' memory by {}",
    "peer_bytes_read": "bytes read from peers' memory by {}",
    "peer_bytes_written": "bytes written to peers' memory by {}",
}
"""The figures that `diff` and the gate compare for each of the program's own kernels."""

WAIT_GROUPS = {"waits": "waits of {}", "peer_waits": "waits on peers' memory of {}"}
"""The figures that are never compared, and that say how far the others can be off."""

DOUBT_OF_A_WAIT = {
    "instructions": ("waits", 64),
    **dict.fromkeys(["bytes_read", "bytes_written"], ("waits", 1024)),
    **dict.fromkeys(["peer_reads", "peer_writes"], ("peer_waits", 2)),
    "peer_atomics": ("peer_waits", 128),
    **dict.fromkeys(["peer_bytes_read", "peer_bytes_written"], ("peer_waits", 1024)),
}
"""The waits that can move each figure, and by how much one can.

That is two turns of a loop, in which 64 lanes read 8 bytes each.
"""


class Kernel(NamedTuple):
    """A kernel on one rank."""

    rank: int | None
    symbol: str | None
    kernel: str | None
    origin: str | None


Work = dict[Kernel, Counter[str]]
"""Each kernel's `dispatches`, and its sum of each of FIGURES."""


def count_work(trace: StoredTrace) -> Work:
    """Add up a trace's counters."""
    work: Work = aggregate(trace, "counters", [_WorkCounter()])[0]
    return work


def unfinished_dispatches(trace: StoredTrace) -> int:
    """Return how many dispatches have no counters because they faulted, or had not ended."""
    rows = trace.rows("processes", ["unfinished_dispatches"])
    return sum(row["unfinished_dispatches"] or 0 for row in rows)


class _WorkCounter:
    columns = (*Kernel._fields, *FIGURES)

    def empty(self) -> Work:
        return {}

    def of_part(self, part: Columns) -> Work:
        groups = Groups(part, Kernel._fields)
        sums = np.zeros((len(FIGURES), len(groups.sizes)), np.int64)
        codes = groups.codes()
        for figure, totals in zip(FIGURES, sums, strict=True):
            np.add.at(totals, codes, part.numbers(figure))
        return {
            Kernel(*values): Counter(dict(zip(FIGURES, totals, strict=True), dispatches=rows))
            for (values, rows), totals in zip(groups.counts().items(), sums.T.tolist(), strict=True)
        }

    def merge(self, earlier: Work, later: Work) -> Work:
        for kernel, figures in later.items():
            earlier.setdefault(kernel, Counter()).update(figures)
        return earlier
