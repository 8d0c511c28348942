"""The one counter: what is counted of a trace, what each count is called, and when it is unknown.

`diff` and the gate count with KeyCounter. The summaries count with PacketCounter, which groups by
queue and readable name. Neither imports pandas, so the summary that closes a run comes quickly.

A count is named by a key, `group.name`. Stored baselines hold these keys, so they cannot change.

    kinds.barrier_and       packets of a kind
    kernels._Z5saxpyPf      dispatches of a kernel, by its symbol
    fences.dispatch acquire=agent release=none
                            packets with this kind, these fence scopes and this barrier bit
    copies.host_to_device   copies in a direction; the group `bytes` has their size
    shmem.device put        rocSHMEM commands or host calls; the group `shmem_bytes` has their size
    rccl.all_reduce         RCCL's calls of an operation; the group `rccl_bytes` has their size
    instructions._Z5saxpyPf the work of one of the program's own kernels, as in work.py

`count_ranks` takes a copy as transfers.py does, so that it is the same on every ROCm. Baselines of
format 1 hold the rows of `copies` under the same keys, and KeyCounter counts those.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.collectives import collective_keys, count_collectives
from rocproxy.analysis.transfers import count_transfers
from rocproxy.analysis.work import WAIT_GROUPS, WORK_GROUPS, count_work
from rocproxy.trace.aql import format_name
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.names import is_rccl_kernel
from rocproxy.trace.stored import StoredTrace
from rocproxy.trace.tables.packets import BARRIERS, KINDS, UNDECODED

Keys = tuple[str, ...]
"""The keys that one row counts towards, the most specific first."""

GROUPS = {
    "kinds": "{} packets",
    "kernels": "launches of {}",
    "fences": "fences: {}",
    "copies": "{} copies",
    "bytes": "bytes copied {}",
    "shmem": "rocSHMEM {}",
    "shmem_bytes": "bytes of rocSHMEM {}",
    "rccl": "RCCL {} calls",
    "rccl_bytes": "bytes of RCCL {}",
    **WORK_GROUPS,
    **WAIT_GROUPS,
}
"""Each group, and how one of its counts is put in words."""

SIZE_GROUPS = {"copies": "bytes", "shmem": "shmem_bytes", "rccl": "rccl_bytes"}
"""For a group that counts rows, the group that adds up the bytes of the same rows."""

KINDS_OF_TOTAL = {"dispatches": ("dispatch",), "barriers": BARRIERS}
TOTALS = ["packets", *KINDS_OF_TOTAL]
"""What a summary gives for each queue, rank, range and call site."""

ANY_DIRECTION = "any direction"

_OTHER_KINDS = [kind for kind in KINDS if kind != "dispatch"]
UNKNOWN_KEYS = {
    # A source without barriers does not show what else HIP makes of a call either.
    "barriers": (
        *(f"{group}.{kind}" for group in ("kinds", "fences") for kind in _OTHER_KINDS),
        "pieces.",
    ),
    "headers": ("fences.", "unordered."),
    "names": ("kernels.", "items.", "workgroups.", "scratch.", "unordered."),
    "grids": ("items.", "workgroups."),
    "scratch": ("scratch.",),
    "symbols": (),  # Kernels are counted by their demangled names instead.
    "copies": ("copies.", "bytes.", "fills.", "pieces."),
    "copy_directions": ("copies.", "bytes.", "pieces."),
    "copy_sizes": ("bytes.",),
    "host_memory": ("pageable.",),
    "shmem": ("shmem.", "shmem_bytes."),
}
"""For each name in `Trace.lacks`, the prefixes of the keys whose counts are then unknown."""


def split(key: str) -> tuple[str, str]:
    """Return a key's group and name."""
    group, _, name = key.partition(".")
    return group, name


def fence_name(kind: str, acquire: str, release: str, barrier: bool) -> str:
    """Return the name, in the group `fences`, of packets with this header."""
    name = f"{kind} acquire={acquire} release={release}"
    return name if barrier else f"{name} unordered"


def is_size(key: str) -> bool:
    """Say whether a key adds up bytes. Any other key counts rows."""
    return split(key)[0] in SIZE_GROUPS.values()


def is_known(key: str, lacks: Collection[str]) -> bool:
    """Say whether a trace that `lacks` these things can tell a key's count."""
    return not any(key.startswith(UNKNOWN_KEYS.get(lack, ())) for lack in lacks)


def totals_of(kind: str, packets: int) -> dict[str, int]:
    """Return what some packets of one kind add to each of TOTALS."""
    totals = {name: packets if kind in kinds else 0 for name, kinds in KINDS_OF_TOTAL.items()}
    return {"packets": packets, **totals}


def _packet_keys(kind: str, symbol: str, acquire: str, release: str, barrier: object) -> Keys:
    keys = f"kinds.{kind}", f"fences.{fence_name(kind, acquire, release, bool(barrier))}"
    return (f"kernels.{symbol}", *keys) if kind == "dispatch" else keys


def _copy_keys(direction: str) -> Keys:
    return f"copies.{direction}", f"bytes.{direction}"


def _shmem_keys(source: str, command: str) -> Keys:
    return f"shmem.{source} {command}", f"shmem_bytes.{source} {command}"


def work_keys(symbol: str | None, origin: str | None) -> Keys:
    """Return the keys of a row of `counters`. Each adds up the column that its group names."""
    # RCCL's kernels count the turns for which they wait, so their work depends on timing.
    is_left_out = origin == "runtime" or is_rccl_kernel(symbol or "")
    groups = () if is_left_out else (*WORK_GROUPS, *WAIT_GROUPS)
    return tuple(f"{group}.{symbol or 'unknown'}" for group in groups)


class _CountedTable(NamedTuple):
    key_columns: Sequence[str]
    keys: Callable[..., Keys]  # takes a row's values in `key_columns`
    has_sizes: bool


COUNTED_TABLES = {
    "packets": _CountedTable(
        ["kind", "symbol", "acquire", "release", "barrier"], _packet_keys, has_sizes=False
    ),
    "copies": _CountedTable(["direction"], _copy_keys, has_sizes=True),
    "shmem": _CountedTable(["source", "command"], _shmem_keys, has_sizes=True),
}

RankCounts = dict[int | None, Counter[str]]
"""Counts by rank and key. Processes that have no rank are under None."""

_Sums = dict[tuple[int | None, Keys], tuple[int, int]]  # rows and bytes, by rank and keys


class KeyCounter:
    """The aggregate that counts one of COUNTED_TABLES by rank and key."""

    def __init__(self, table: str, lacks: Collection[str]) -> None:
        self.table, self._counted = table, COUNTED_TABLES[table]
        instead = {"symbol": "kernel"} if "symbols" in lacks else {}
        self.key_columns = [instead.get(name, name) for name in self._counted.key_columns]
        self.columns = ["rank", *self.key_columns]
        if self._counted.has_sizes:
            self.columns.append("bytes")

    def keys(self, values: Sequence[object]) -> Keys:
        """Return the keys of a row that has these values in `key_columns`."""
        return self._counted.keys(*("unknown" if value is None else value for value in values))

    def count(self, trace: StoredTrace, choose: Callable[[Keys], Keys] = tuple) -> RankCounts:
        """Count the whole table. `choose` can drop or rename the keys of a row."""
        return _by_key(self.sums(trace), choose)

    def sums(self, trace: StoredTrace) -> _Sums:
        """Return the state of the whole table."""
        sums: _Sums = aggregate(trace, self.table, [self])[0]
        return sums

    def empty(self) -> _Sums:
        return {}

    def of_part(self, part: Columns) -> _Sums:
        groups = Groups(part, ["rank", *self.key_columns])
        sizes = np.zeros(len(groups.sizes), np.int64)
        if self._counted.has_sizes:
            np.add.at(sizes, groups.codes(), part.numbers("bytes"))
        sums = self.empty()
        for ((rank, *values), rows), size in zip(groups.counts().items(), sizes, strict=True):
            self.merge(sums, {(rank, self.keys(values)): (rows, int(size))})
        return sums

    def merge(self, earlier: _Sums, later: _Sums) -> _Sums:
        for group, (rows, size) in later.items():
            earlier_rows, earlier_size = earlier.get(group, (0, 0))
            earlier[group] = earlier_rows + rows, earlier_size + size
        return earlier


def _by_key(sums: _Sums, choose: Callable[[Keys], Keys]) -> RankCounts:
    ranks: RankCounts = {}
    for (rank, keys), (rows, size) in sums.items():
        for key in choose(keys):
            if amount := size if is_size(key) else rows:
                ranks.setdefault(rank, Counter())[key] += amount
    return ranks


def _copy_sums(trace: StoredTrace, lacks: Collection[str]) -> _Sums:
    return {
        (way.rank, _copy_keys(way.direction or "unknown")): (moved.count, moved.bytes)
        for way, moved in count_transfers(trace, lacks).items()
        if way.verb == "copy"
    }


def _collective_sums(trace: StoredTrace) -> _Sums:
    sums: _Sums = {}
    for use, (calls, size) in count_collectives(trace).items():
        before = sums.get(group := (use.rank, collective_keys(use.operation)), (0, 0))
        sums[group] = before[0] + calls, before[1] + size
    return sums


def count_ranks(trace: StoredTrace, also_lacks: Collection[str] = ()) -> RankCounts:
    """Count a whole trace, part by part. A count that is zero or unknown is left out.

    To compare two traces, `also_lacks` has the other one's `lacks`, and those of the `blind_spots`
    that only one has. Where directions are lacking, all copies are counted under ANY_DIRECTION;
    where ranks are, all rows are under None.
    """
    lacks = {*trace.lacks, *also_lacks}

    def known_keys(keys: Keys) -> Keys:
        if "copy_directions" in lacks and split(keys[0])[0] == "copies":
            keys = _copy_keys(ANY_DIRECTION)
        return tuple(key for key in keys if is_known(key, lacks - {"copy_directions"}))

    ranks: RankCounts = {}
    of_tables = [
        _copy_sums(trace, lacks) if table == "copies" else KeyCounter(table, lacks).sums(trace)
        for table in COUNTED_TABLES
    ]
    for sums in (*of_tables, _collective_sums(trace)):
        for rank, counts in _by_key(sums, known_keys).items():
            ranks.setdefault(None if "ranks" in lacks else rank, Counter()).update(counts)
    for (rank, symbol, _, origin), figures in count_work(trace).items():
        for key in work_keys(symbol, origin):
            if amount := figures[split(key)[0]]:
                ranks.setdefault(None if "ranks" in lacks else rank, Counter())[key] += amount
    return ranks


KernelName = tuple[str | None, str | None]
"""A kernel's readable name and its origin."""


@dataclass
class PacketCounts:
    """A trace's packets as a summary shows them: by queue, and with readable names."""

    queue_and_kind: Counter[tuple[int, str]] = field(default_factory=Counter)
    kernels: Counter[KernelName] = field(default_factory=Counter)
    queues_of_kernel: defaultdict[KernelName, set[int]] = field(
        default_factory=lambda: defaultdict(set)
    )
    transfers: Counter[str | None] = field(default_factory=Counter)
    """Dispatches of HIP's own kernels, by whether they `copy` or `fill`."""
    formats: Counter[str] = field(default_factory=Counter)
    """Packets that could not be decoded, by the name of their format."""

    def kinds(self) -> Counter[str]:
        """Return the packets of each kind."""
        kinds: Counter[str] = Counter()
        for (_, kind), packets in self.queue_and_kind.items():
            kinds[kind] += packets
        return kinds

    def queues(self) -> Mapping[int, Counter[str]]:
        """Return the TOTALS of each queue that has packets."""
        queues: dict[int, Counter[str]] = {}
        for (queue, kind), packets in self.queue_and_kind.items():
            queues.setdefault(queue, Counter()).update(totals_of(kind, packets))
        return queues


class PacketCounter:
    """The aggregate that gives PacketCounts."""

    _MAIN = ("queue", "kind", "kernel", "origin", "transfer")
    columns = (*_MAIN, "header", "vendor_format")

    def empty(self) -> PacketCounts:
        return PacketCounts()

    def of_part(self, part: Columns) -> PacketCounts:
        counts = PacketCounts()
        for (queue, kind, name, origin, verb), size in Groups(part, self._MAIN).counts().items():
            counts.queue_and_kind[queue, kind] += size
            if kind == "dispatch":
                counts.kernels[name, origin] += size
                counts.queues_of_kernel[name, origin].add(queue)
                counts.transfers[verb] += size
        if any(kind in UNDECODED for _, kind in counts.queue_and_kind):
            for values, size in Groups(part, ["kind", "header", "vendor_format"]).counts().items():
                if name := format_name(*values):
                    counts.formats[name] += size
        return counts

    def merge(self, earlier: PacketCounts, later: PacketCounts) -> PacketCounts:
        earlier.queue_and_kind.update(later.queue_and_kind)
        earlier.kernels.update(later.kernels)
        earlier.transfers.update(later.transfers)
        earlier.formats.update(later.formats)
        for kernel, queues in later.queues_of_kernel.items():
            earlier.queues_of_kernel[kernel] |= queues
        return earlier
