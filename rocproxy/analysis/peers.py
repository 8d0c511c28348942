"""Kernels' accesses to the memory of peers, by kernel and pair of PEs or GPUs.

HIP's own kernels are left out, since what they move is counted as copies.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.statistics import Integers
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.tables.peer_accesses import ACCESSES

PES, GPUS = "PEs", "GPUs"
"""What an access is between: two processes, or two GPUs of one process."""

_UNKNOWN = -1


class _Pair(NamedTuple):
    between: str
    kernel: str | None
    pe: int
    peer: int


_Sums = dict[_Pair, Integers]


def count_accesses(trace: Trace) -> pd.DataFrame:
    """Return between, kernel, pe, peer and ACCESSES. `peer` is null if it was not traced."""
    sums: _Sums = {}
    if trace.count("peer_accesses"):
        [sums] = aggregate(trace, "peer_accesses", [_AccessCounter(trace)])
    rows = [(*pair, *figures.tolist()) for pair, figures in sums.items()]
    table = pd.DataFrame(rows, columns=[*_Pair._fields, *ACCESSES])
    table = table.astype({"pe": "int64", "peer": "Int64", **dict.fromkeys(ACCESSES, "int64")})
    table["peer"] = table["peer"].mask(table["peer"] == _UNKNOWN)
    return table.sort_values([*_Pair._fields], ignore_index=True)


def as_messages(accesses: pd.DataFrame) -> pd.DataFrame:
    """Return pe, peer, is_get, count and bytes, as for commands. A read stands for a get."""
    known = accesses.dropna(subset="peer").astype({"peer": "int64"})
    gets = known.assign(is_get=True, count=known["reads"], bytes=known["bytes_read"])
    others = known.assign(
        is_get=False,
        count=known["writes"] + known["atomics"],
        bytes=known["bytes_written"] + known["atomic_bytes"],
    )
    both = pd.concat([gets, others], ignore_index=True)
    return both[both["count"] > 0][["pe", "peer", "is_get", "count", "bytes"]]


class _AccessCounter:
    columns = (
        "process",
        "pid",
        "time",
        "kernel",
        "origin",
        "gpu",
        "peer_pid",
        "peer_gpu",
        *ACCESSES,
    )

    def __init__(self, trace: Trace) -> None:
        rows = trace.every_process(["process", "host", "pid", "started", "pe", "rank"])
        self._own: dict[int, tuple[str, int]] = {}  # a process's host and PE
        # A pid can be that of several processes in turn: their starts and PEs, by host and pid.
        self._lives: defaultdict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row["started"] or 0):
            pe = next(row[name] for name in ("pe", "rank", "process") if row[name] is not None)
            self._own[row["process"]] = row["host"], pe
            self._lives[row["host"], row["pid"]].append((row["started"] or 0, pe))

    def empty(self) -> _Sums:
        return {}

    def of_part(self, part: Columns) -> _Sums:
        host, pe = self._own.get(part.process, ("", part.process))
        part = part.where(~part.among("origin", "runtime"))
        if not len(part):
            return {}
        groups = Groups(part, ["kernel", "pid", "gpu", "peer_pid", "peer_gpu"])
        figures = np.stack([part.numbers(name) for name in ACCESSES], 1)
        codes, sums = groups.codes(), self.empty()
        for code, (kernel, pid, gpu, peer_pid, peer_gpu) in enumerate(groups.labels()):
            rows = np.flatnonzero(codes == code)
            if pid == peer_pid and peer_gpu is not None:
                self.merge(sums, {_Pair(GPUS, kernel, gpu, peer_gpu): figures[rows].sum(0)})
                continue
            starts, pes = np.array(self._lives.get((host, peer_pid), [(0, _UNKNOWN)])).T
            peers = pes[starts[1:].searchsorted(part.numbers("time")[rows], "right")]
            for peer in np.unique(peers).tolist():
                self.merge(
                    sums, {_Pair(PES, kernel, pe, peer): figures[rows[peers == peer]].sum(0)}
                )
        return sums

    def merge(self, earlier: _Sums, later: _Sums) -> _Sums:
        for pair, figures in later.items():
            earlier[pair] = earlier.get(pair, 0) + figures
        return earlier
