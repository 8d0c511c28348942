"""Counts of rocSHMEM's operations that both its summary and its rules need."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.trace import Trace
from rocproxy.trace.tables.shmem_commands import ATOMICS, GETS, PUTS

TINY_PUT_BYTES = 64

_COLUMNS = [
    *("process", "rank", "source", "queue", "tid", "api", "command", "pe", "peer", "bytes"),
    *("time", "start", "end"),
]


def scan_shmem(trace: Trace) -> Iterator[pd.DataFrame]:
    """Yield the parts of `shmem`, with a `pe` in every row and an added column `is_get`."""
    for part in trace.scan("shmem", _COLUMNS):
        # A process without rings does not record its PE. rocSHMEM numbers PEs as MPI does ranks.
        part["pe"] = part["pe"].fillna(part["rank"]).fillna(part["process"])
        part["is_get"] = part["command"].isin(GETS)
        yield part


def count_pes(trace: Trace) -> int:
    """Return the number of PEs in the job, or else of the processes that used rocSHMEM."""
    rows = trace.processes
    told = rows["pes"].to_numpy(np.int64, na_value=0).max(initial=0)
    return int(told or (rows["shmem_state"].notna() | (rows["shmem"] > 0)).sum())


class ShmemTotals:
    """The number of rows and their bytes, for each combination of values in the columns `keys`."""

    def __init__(self, *keys: str) -> None:
        self._keys = [*keys]
        self._counts: Counter[Any] = Counter()
        self._bytes: Counter[Any] = Counter()

    def add(self, rows: pd.DataFrame) -> None:
        """Count more rows."""
        groups = rows.groupby(self._keys, observed=True, dropna=False)["bytes"]
        for *labels, count, size in groups.agg(["size", "sum"]).reset_index().to_numpy(object):
            key = tuple(None if pd.isna(label) else label for label in labels)
            self._counts[key] += count
            self._bytes[key] += size

    def table(self) -> pd.DataFrame:
        """Return the keys, `count` and `bytes`, sorted by the keys."""
        rows = [(*key, count, self._bytes[key]) for key, count in self._counts.items()]
        table = pd.DataFrame(rows, columns=[*self._keys, "count", "bytes"])
        table = table.astype({"count": "int64", "bytes": "int64"})
        return table.sort_values(self._keys, ignore_index=True)


class ShmemUsage:
    """The messages between PEs, and how each PE uses puts."""

    def __init__(self) -> None:
        self.messages = ShmemTotals("pe", "peer", "is_get")
        self.puts: Counter[int] = Counter()
        self.tiny_puts: Counter[int] = Counter()
        self.quieted_puts: Counter[int] = Counter()  # each is the only put before a quiet
        self._puts_since_quiet: Counter[Any] = Counter()  # by ring or host thread

    def add(self, part: pd.DataFrame) -> None:
        """Count the next part from `scan_shmem`."""
        self.messages.add(part[part["command"].isin(PUTS + GETS + ATOMICS) & part["peer"].notna()])
        is_put = part["command"].isin(PUTS).to_numpy()
        is_tiny = is_put & (part["bytes"] <= TINY_PUT_BYTES).to_numpy(bool, na_value=False)
        # A flush that was seen only as an MPI call may be part of a blocking put, not a quiet.
        certain = part["queue"].notna() | part["api"].notna()
        is_quiet = ((part["command"] == "quiet") & certain).to_numpy()
        senders = [part["pe"], part["process"], part["queue"].fillna(-1), part["tid"].fillna(-1)]
        key: Any
        for key, rows in part.groupby(senders).indices.items():
            pe, puts = int(key[0]), is_put[rows].cumsum()
            self.puts[pe] += int(puts[-1])
            self.tiny_puts[pe] += int(is_tiny[rows].sum())
            at_quiets = np.r_[-self._puts_since_quiet[key], puts[is_quiet[rows]]]
            self.quieted_puts[pe] += int((np.diff(at_quiets) == 1).sum())
            self._puts_since_quiet[key] = puts[-1] - at_quiets[-1]


def count_usage(trace: Trace) -> ShmemUsage:
    """Count the whole table."""
    usage = ShmemUsage()
    for part in scan_shmem(trace):
        usage.add(part)
    return usage
