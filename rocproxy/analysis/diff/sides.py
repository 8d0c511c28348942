"""Reduces a trace to what two equal runs share: each rank's counts and packet sequences."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace import Trace
from rocproxy.trace.names import comparable
from rocproxy.trace.tables.packets import SHAPE

NO_RANK = -1
SIZES = [*SHAPE, "lds", "scratch"]
COMPARED = ["kind", "symbol", "barrier", "acquire", "release", *SIZES]
# What a comparison leaves out, for those of `Trace.lacks` that stand for columns.
COLUMNS_OF = {"headers": ("barrier", "acquire", "release"), "names": ("symbol",), "lds": ("lds",)}
_SHOWN = ["kernel", "queue", "index", "range", "site"]


@dataclass(frozen=True)
class Lane:
    """Packets whose order means something: their rows in `Side.packets`, and a hash of each."""

    rows: NDArray[np.intp]
    hashes: NDArray[np.uint64]

    @cached_property
    def digest(self) -> bytes:
        """Equal for lanes with equal packets."""
        return blake2b(self.hashes.tobytes(), digest_size=16).digest()


@dataclass
class Rank:
    """What one rank sent. `counts` is by (what, name)."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    lanes: list[Lane] = field(default_factory=list)  # one for each thread on each queue
    queues: list[Lane] = field(default_factory=list)
    threads: list[Lane] = field(default_factory=list)

    @cached_property
    def signature(self) -> tuple[object, ...]:
        """Equal for ranks with the same counts and lanes."""
        return frozenset(self.counts.items()), _digests(self.lanes)

    def same_order(self, other: "Rank") -> bool:
        """Say whether the sequences are equal, up to what a race can change."""
        return (
            _digests(self.lanes) == _digests(other.lanes)
            # Any thread of a pool may feed a queue.
            or _digests(self.queues) == _digests(other.queues)
            # HIP deals its few queues out to streams in the order in which threads ask.
            or (len(self.threads) > 1 and _digests(self.threads) == _digests(other.threads))
        )


class Side:
    """One trace of a comparison, without what either trace's source cannot tell: `unknown`."""

    def __init__(self, trace: Trace, unknown: Collection[str]) -> None:
        self.trace, self.unknown = trace, unknown
        times = ["start", "end"] if trace.timed else []
        columns = ["process", "rank", "tid", "time", *COMPARED, *_SHOWN, *times]
        self.packets = self._read("packets", columns)
        if "barriers" in unknown:
            self.packets = self.packets[self.packets["kind"] == "dispatch"].reset_index(drop=True)
        if "symbols" in unknown:
            self.packets["symbol"] = self.packets["kernel"].map(comparable, na_action="ignore")

    def _read(self, table: str, columns: list[str]) -> pd.DataFrame:
        rows = self.trace.read(table, columns)
        for lack, column in (("ranks", "rank"), ("threads", "tid")):
            if lack in self.unknown and column in rows:
                rows[column] = pd.Series(None, rows.index, "Int32")
        return rows

    def lacks(self, column: str) -> bool:
        """Say whether there are dispatches, and no packet has a value in `column`."""
        packets = self.packets
        if any(column in COLUMNS_OF.get(lack, ()) for lack in self.unknown):
            return True
        return bool(packets[column].isna().all() and (packets["kind"] == "dispatch").any())

    def ranks(self, compared: list[str]) -> dict[int, Rank]:
        """Return each rank, with packets told apart by the columns `compared`."""
        listed = self.trace.processes["rank"].fillna(NO_RANK).tolist()
        listed += [launch.rank for launch in self.trace.launches if launch.rank is not None]
        listed = [] if "ranks" in self.unknown else listed
        ranks = defaultdict(Rank, {number: Rank() for number in listed or [NO_RANK]})
        for number, what, name, count in self._counts("symbol" in compared):
            ranks[number].counts[what, name] += count
        packets = self.packets
        hashes = np.asarray(pd.util.hash_pandas_object(packets[compared], index=False), np.uint64)
        numbers, tids = packets["rank"].to_numpy(int, na_value=NO_RANK), packets["tid"].fillna(0)
        queue, thread = packets["queue"].to_numpy(), [tids.to_numpy(int), packets["process"]]
        for rows in _groups([queue, *thread]):
            ranks[int(numbers[rows[0]])].lanes.append(Lane(rows, hashes[rows]))
        for rows in _groups([queue]):
            ranks[int(numbers[rows[0]])].queues.append(Lane(rows, hashes[rows]))
        for rows in _groups(thread, within=packets["time"]):
            ranks[int(numbers[rows[0]])].threads.append(Lane(rows, hashes[rows]))
        return dict(sorted(ranks.items()))

    def kernel_names(self) -> dict[str, str]:
        """Return the readable name of each symbol."""
        named = self.packets[["symbol", "kernel"]].drop_duplicates("symbol").dropna()
        return dict(zip(named["symbol"], named["kernel"], strict=True))

    def kernel_times(self) -> pd.DataFrame:
        """Return timed, total_ns and mean_ns by symbol. The trace must be timed."""
        timed = self.packets[["symbol", "start", "end"]].dropna()
        groups = (timed["end"] - timed["start"]).groupby(timed["symbol"], observed=True)
        times = pd.DataFrame(
            {"timed": groups.size(), "total_ns": groups.sum(), "mean_ns": groups.mean()}
        )
        return times.set_axis(times.index.astype(str))

    def _counts(self, by_symbol: bool) -> Iterator[tuple[int, str, str, int]]:
        yield from _tally(self.packets, "kind", "kind")
        if by_symbol:
            yield from _tally(self.packets, "kernel", "symbol")
        if "headers" not in self.unknown:
            yield from _tally(self.packets, "acquire", "acquire")
            yield from _tally(self.packets, "release", "release")
        if "copies" not in self.unknown:
            copies = self._read("copies", ["rank", "direction", "bytes"])
            if "copy_directions" in self.unknown:
                copies["direction"] = "any direction"
            yield from _tally(copies, "copies", "direction")
            if "copy_sizes" not in self.unknown:
                yield from _tally(copies, "copy_bytes", "direction", "bytes")
        shmem = self._read("shmem", ["rank", "source", "command", "bytes"])
        for source, what in (("device", "shmem"), ("host", "shmem_host")):
            commands = shmem[shmem["source"] == source]
            yield from _tally(commands, what, "command")
            yield from _tally(commands, f"{what}_bytes", "command", "bytes")


def _tally(
    rows: pd.DataFrame, what: str, by: str, summed: str | None = None
) -> Iterator[tuple[int, str, str, int]]:
    groups = rows[summed or by].groupby([rows["rank"].fillna(NO_RANK), rows[by]], observed=True)
    totals = groups.sum() if summed else groups.size()
    for (rank, name), total in zip(totals.index.tolist(), totals.tolist(), strict=True):
        if total:
            yield int(rank), what, name, total


def _groups(keys: list[Any], within: Any = None) -> list[NDArray[np.intp]]:
    """Return the rows of each distinct key, in stored order unless sorted by `within`."""
    order = np.lexsort(keys if within is None else [within, *keys])
    edges = np.any([np.diff(np.asarray(key)[order]) != 0 for key in keys], axis=0)
    return np.split(order, np.flatnonzero(edges) + 1) if len(order) else []


def _digests(lanes: list[Lane]) -> tuple[bytes, ...]:
    return tuple(sorted(lane.digest for lane in lanes))
