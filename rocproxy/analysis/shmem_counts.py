"""Counts of rocSHMEM's operations that both its summary and its rules need."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.statistics import Integers
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.tables.shmem_commands import ATOMICS, GETS, PUTS

TINY_PUT_BYTES = 64
PE_COLUMNS = ("process", "rank", "pe")


def pes_of(part: Columns) -> Integers:
    """Return the PE of each row of `shmem`. It needs PE_COLUMNS."""
    # A process without rings does not record its PE. rocSHMEM numbers PEs as MPI does ranks.
    otherwise = part.numbers("rank", part.process)
    return np.where(part.known("pe"), part.numbers("pe"), otherwise).astype(np.int64)


def frame_of(part: Columns) -> pd.DataFrame:
    """Return a part of `shmem`, with a `pe` in every row and an added column `is_get`."""
    return part.frame.assign(pe=pes_of(part), is_get=part.among("command", *GETS))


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

    def absorb(self, other: "ShmemTotals") -> None:
        """Add the rows that another has counted."""
        self._counts.update(other._counts)
        self._bytes.update(other._bytes)

    def table(self) -> pd.DataFrame:
        """Return the keys, `count` and `bytes`, sorted by the keys."""
        rows = [(*key, count, self._bytes[key]) for key, count in self._counts.items()]
        table = pd.DataFrame(rows, columns=[*self._keys, "count", "bytes"])
        table = table.astype({"count": "int64", "bytes": "int64"})
        return table.sort_values(self._keys, ignore_index=True)


class _Run(NamedTuple):
    """The puts of one ring or host thread at the ends of some rows."""

    before_first_quiet: int | None  # None if there is no quiet
    after_last_quiet: int


class ShmemUsage:
    """The messages between PEs, and how each PE uses puts."""

    def __init__(self) -> None:
        self.messages = ShmemTotals("pe", "peer", "is_get")
        self.puts: Counter[int] = Counter()
        self.tiny_puts: Counter[int] = Counter()
        self._between_quiets: Counter[int] = Counter()  # puts that are alone between two
        self._runs: dict[Any, _Run] = {}  # by PE, process, ring and thread

    @property
    def quieted_puts(self) -> Counter[int]:
        """The puts of each PE that are the only one before a quiet."""
        firsts = (int(key[0]) for key, run in self._runs.items() if run.before_first_quiet == 1)
        return self._between_quiets + Counter(firsts)

    def add(self, part: pd.DataFrame) -> None:
        """Count the next part, as `frame_of` gives it."""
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
            total, at_quiets = int(puts[-1]), puts[is_quiet[rows]]
            self.puts[pe] += total
            self.tiny_puts[pe] += int(is_tiny[rows].sum())
            self._between_quiets[pe] += int((np.diff(at_quiets) == 1).sum())
            first = int(at_quiets[0]) if len(at_quiets) else None
            self._extend(key, _Run(first, total - int(at_quiets.max(initial=0))))

    def absorb(self, later: "ShmemUsage") -> None:
        """Add the rows that follow."""
        self.messages.absorb(later.messages)
        self.puts.update(later.puts)
        self.tiny_puts.update(later.tiny_puts)
        self._between_quiets.update(later._between_quiets)
        for key, run in later._runs.items():
            self._extend(key, run)

    def _extend(self, key: Any, later: _Run) -> None:
        first, last = self._runs.get(key, _Run(None, 0))
        if later.before_first_quiet is None:
            self._runs[key] = _Run(first, last + later.after_last_quiet)
            return
        joined = last + later.before_first_quiet
        if first is not None and joined == 1:
            self._between_quiets[int(key[0])] += 1
        self._runs[key] = _Run(joined if first is None else first, later.after_last_quiet)


class UsageCounter:
    """The aggregate that gives ShmemUsage."""

    columns = (*PE_COLUMNS, "queue", "tid", "api", "command", "peer", "bytes")

    def empty(self) -> ShmemUsage:
        return ShmemUsage()

    def of_part(self, part: Columns) -> ShmemUsage:
        usage = ShmemUsage()
        usage.add(frame_of(part))
        return usage

    def merge(self, earlier: ShmemUsage, later: ShmemUsage) -> ShmemUsage:
        earlier.absorb(later)
        return earlier


def count_usage(trace: Trace) -> ShmemUsage:
    """Count the whole table."""
    usage: ShmemUsage = aggregate(trace, "shmem", [UsageCounter()])[0]
    return usage
