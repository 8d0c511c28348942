"""Ties rocSHMEM's commands to kernels. An element names no kernel, so this goes by time alone."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace.schema import NEVER

PACKET_COLUMNS = [
    *("process", "queue", "index", "time", "start", "end"),
    *("kind", "origin", "barrier", "kernel"),
]


class KernelTies:
    """Knows when each of the program's own kernels ran. Give it parts with PACKET_COLUMNS."""

    def __init__(self, packets: Iterable[pd.DataFrame]) -> None:
        parts = [
            part[(part["kind"] == "dispatch") & (part["origin"] != "runtime")] for part in packets
        ]
        empty = pd.DataFrame(columns=PACKET_COLUMNS, dtype="Int64")
        rows = pd.concat(parts, ignore_index=True) if parts else empty
        self._names = pd.DataFrame(
            {
                "kernel": rows["kernel"].astype(object).astype("category"),
                "kernel_queue": rows["queue"].astype("Int64"),
                "kernel_index": rows["index"].astype("Int64"),
            }
        )
        self._timed = rows["end"].notna().to_numpy()
        # One with no time may have run from its sending until a later one with the barrier bit.
        bound = rows["start"].where(rows["barrier"].astype(bool)).groupby(rows["queue"]).bfill()
        starts = rows["start"].fillna(rows["time"]).to_numpy(np.int64)
        ends = rows["end"].fillna(bound).to_numpy(np.int64, na_value=NEVER)
        self._edges = {
            process: (_Edges(starts[ids], ids), _Edges(ends[ids], ids))
            for process, ids in _by_process(rows).items()
        }

    def columns(self, shmem: pd.DataFrame) -> pd.DataFrame:
        """Return the kernel of each device command that exactly one kernel can have run beside."""
        picks = np.full(len(shmem), -1)
        on_device, times = (shmem["source"] == "device").to_numpy(), shmem["time"].to_numpy()
        for process, rows in _by_process(shmem).items() if self._edges else ():
            if process in self._edges:
                ours = rows[on_device[rows]]
                started, ended = (edges.until(times[ours]) for edges in self._edges[process])
                # Of the sums of their numbers, the difference is the number of the only one.
                running, which = started - ended
                ours, which = ours[running == 1], which[running == 1]
                picks[ours] = np.where(self._timed[which], which, -1)
        return self._names.reindex(picks).set_axis(shmem.index)


def _by_process(rows: pd.DataFrame) -> dict[Hashable, NDArray[np.intp]]:
    return {key: np.asarray(at, np.intp) for key, at in rows.groupby("process").indices.items()}


class _Edges:
    """The starts, or the ends, of numbered kernels."""

    def __init__(self, times: NDArray[np.int64], numbers: NDArray[np.intp]) -> None:
        order = np.argsort(times)
        self._times, self._sums = times[order], np.r_[0, numbers[order].cumsum()]

    def until(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return how many there were up to each time, and the sum of their numbers."""
        counts = self._times.searchsorted(times, "right")
        return np.stack([counts, self._sums[counts]])
