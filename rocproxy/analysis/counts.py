"""Aggregates that count packets by kind, queue, kernel and range."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.sorts import Sorts, category_codes
from rocproxy.analysis.statistics import largest_first
from rocproxy.trace.aql import format_name
from rocproxy.trace.schema import BARRIERS, KINDS, UNDECODED

COUNTS = ["packets", "dispatches", "barriers"]
_LOOSE_ROWS = 100_000


@dataclass
class Counts:
    """Packets by several keys. A kernel is its name and origin."""

    queue_and_kind: Counter[tuple[int, str]] = field(default_factory=Counter)
    kernels: Counter[Any] = field(default_factory=Counter)
    queues_of_kernel: defaultdict[Any, set[int]] = field(default_factory=lambda: defaultdict(set))
    transfers: Counter[str | None] = field(default_factory=Counter)
    formats: Counter[str | None] = field(default_factory=Counter)


class PacketCounts:
    """The aggregate of Counts."""

    columns = ("queue", "kind", "kernel", "origin", "transfer", "header", "vendor_format")

    def empty(self) -> Counts:
        return Counts()

    def of_part(self, part: pd.DataFrame) -> Counts:
        counts, sorts = Counts(), Sorts(part, self.columns[:5])
        for (queue, kind, name, origin, verb), size in sorts.counts().items():
            counts.queue_and_kind[queue, kind] += size
            if kind == "dispatch":
                counts.kernels[name, origin] += size
                counts.queues_of_kernel[name, origin].add(queue)
                counts.transfers[verb] += size
        if any(kind in UNDECODED for _, kind in counts.queue_and_kind):
            odd = Sorts(part[part["kind"].isin(UNDECODED)], ["kind", "header", "vendor_format"])
            for label, size in odd.counts().items():
                counts.formats[format_name(*label)] += size
        return counts

    def merge(self, earlier: Counts, later: Counts) -> Counts:
        for name in ("queue_and_kind", "kernels", "transfers", "formats"):
            getattr(earlier, name).update(getattr(later, name))
        for kernel, queues in later.queues_of_kernel.items():
            earlier.queues_of_kernel[kernel] |= queues
        return earlier


class RangeCounts:
    """Packets by range. The state is tables, since a program may name a new range in every step."""

    columns = ("range", "kind")

    def empty(self) -> list[pd.DataFrame]:
        return []

    def of_part(self, part: pd.DataFrame) -> list[pd.DataFrame]:
        names = part["range"].cat.categories
        if names.empty:
            return []
        codes, kinds = category_codes(part["range"]), category_codes(part["kind"])
        runs = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1]])
        is_barrier = np.logical_or.reduce([kinds == KINDS.index(kind) for kind in BARRIERS])
        by_run = [np.diff(runs, append=len(codes))]
        for chosen in (kinds == KINDS.index("dispatch"), is_barrier):
            by_run.append(np.add.reduceat(chosen, runs, dtype=np.int32))
        counts = np.zeros((len(names) + 1, len(COUNTS)), np.int64)  # the last row is for null
        np.add.at(counts, codes[runs], np.stack(by_run, 1))
        used = pd.unique(codes[runs])  # as they first appear
        used = used[used >= 0]
        return [pd.DataFrame(counts[used], names[used], COUNTS)]

    def merge(self, earlier: list[pd.DataFrame], later: list[pd.DataFrame]) -> list[pd.DataFrame]:
        tables = earlier + later
        # Added up only when they have doubled, so that each row is handled a few times at most.
        loose = sum(len(table) + 1000 for table in tables[1:])
        return [_added_up(tables)] if tables and loose > len(tables[0]) + _LOOSE_ROWS else tables

    @staticmethod
    def table(state: list[pd.DataFrame]) -> pd.DataFrame:
        """Return range, packets, dispatches and barriers."""
        rows = _added_up(state) if state else pd.DataFrame(columns=COUNTS, dtype="int64")
        return largest_first(rows.reset_index(names="range"), "packets")


def _added_up(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).groupby(level=0, sort=False).sum()
