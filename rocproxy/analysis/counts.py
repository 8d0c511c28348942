"""Aggregates that count packets by kind, queue, kernel and range."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.analysis.statistics import largest_first
from rocproxy.trace.aql import format_name
from rocproxy.trace.compute.columns import NULL, Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.tables.packets import BARRIERS, UNDECODED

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

    def of_part(self, part: Columns) -> Counts:
        counts, groups = Counts(), Groups(part, self.columns[:5])
        for (queue, kind, name, origin, verb), size in groups.counts().items():
            counts.queue_and_kind[queue, kind] += size
            if kind == "dispatch":
                counts.kernels[name, origin] += size
                counts.queues_of_kernel[name, origin].add(queue)
                counts.transfers[verb] += size
        if any(kind in UNDECODED for _, kind in counts.queue_and_kind):
            undecoded = part.where(part.texts("kind").among(*UNDECODED))
            odd = Groups(undecoded, ["kind", "header", "vendor_format"])
            for label, size in odd.counts().items():
                counts.formats[format_name(*label)] += size
        return counts

    def merge(self, earlier: Counts, later: Counts) -> Counts:
        for name in ("queue_and_kind", "kernels", "transfers", "formats"):
            getattr(earlier, name).update(getattr(later, name))
        for kernel, queues in later.queues_of_kernel.items():
            earlier.queues_of_kernel[kernel] |= queues
        return earlier


class _Ranges(NamedTuple):
    """Names of ranges, and a row of COUNTS for each."""

    names: NDArray[np.object_]
    counts: NDArray[np.int64]


class RangeCounts:
    """Packets by range. The state is arrays, since a program may name a new range in every step."""

    columns = ("range", "kind")

    def empty(self) -> list[_Ranges]:
        return []

    def of_part(self, part: Columns) -> list[_Ranges]:
        (codes, names), kinds = part.texts("range"), part.texts("kind")
        if not len(names):
            return []
        runs = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1]]))
        by_run = [np.diff(runs, append=len(codes))]
        for chosen in (kinds.among("dispatch"), kinds.among(*BARRIERS)):
            by_run.append(np.add.reduceat(chosen, runs, dtype=np.int32))
        named = codes[runs] != NULL
        used, counts = _added_up(codes[runs][named], np.stack(by_run, 1)[named])
        return [_Ranges(names[used], counts)]

    def merge(self, earlier: list[_Ranges], later: list[_Ranges]) -> list[_Ranges]:
        both = earlier + later
        # Added up only when they have doubled, so that each row is handled a few times at most.
        loose = sum(len(one.names) + 1000 for one in both[1:])
        return [_joined(both)] if both and loose > len(both[0].names) + _LOOSE_ROWS else both

    @staticmethod
    def table(state: list[_Ranges]) -> pd.DataFrame:
        """Return range, packets, dispatches and barriers."""
        none = _Ranges(np.empty(0, object), np.empty((0, len(COUNTS)), np.int64))
        names, counts = _joined([none, *state])
        rows = pd.DataFrame(counts, pd.Index(names, dtype="str"), COUNTS)
        return largest_first(rows.reset_index(names="range"), "packets")


def _joined(state: list[_Ranges]) -> _Ranges:
    return _Ranges(*_added_up(*map(np.concatenate, zip(*state, strict=True))))


def _added_up(keys: NDArray[Any], counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the distinct keys as they first appear, and the sum of each one's rows."""
    picks, distinct = pd.factorize(keys)
    sums = np.zeros((len(distinct), len(COUNTS)), np.int64)
    np.add.at(sums, picks, counts)
    return distinct, sums
