"""Sums of calls and of packets, by the few columns that the tables of this package need."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.statistics import Integers
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups, runs_by
from rocproxy.trace.hip_errors import failure_of

LAUNCH_KINDS = ("graph_launch", "launch")
_DROPPED_BITS = 17  # of a float32's 23, which leaves a time that is right to within 2%


class CallKey(NamedTuple):
    """What the calls of one group have in common."""

    process: int
    tid: int | None
    stream: int | None
    api: str
    kind: str
    captured: bool
    result: int | None

    @property
    def failed(self) -> bool:
        """Whether the calls returned an error."""
        return failure_of(self.api, self.result) is not None

    @property
    def took_effect(self) -> bool:
        """Whether the calls did their work, and did not fail or just add to a graph."""
        return not (self.captured or self.failed)


class PacketKey(NamedTuple):
    """What the packets of one group have in common. `seen` says whether their call was."""

    process: int
    tid: int | None
    stream: int | None
    api: str | None
    queue: int
    kind: str
    kernel: str | None
    origin: str | None
    seen: bool

    @property
    def is_kernel(self) -> bool:
        """Whether they launch the program's kernels, as opposed to HIP's own."""
        return self.kind == "dispatch" and self.origin != "runtime"


Key = TypeVar("Key", CallKey, PacketKey)


@dataclass
class Sums(Generic[Key]):
    """Named sums for each group."""

    groups: dict[Key, Counter[str]] = field(default_factory=dict)
    longest: dict[Key, int] = field(default_factory=dict)
    """The longest call that returned."""
    launch_times: Counter[tuple[str, int]] = field(default_factory=Counter)
    """How many calls of each of LAUNCH_KINDS took each time, rounded down."""
    doorbells: dict[int, tuple[int, Key, int]] = field(default_factory=dict)
    """For each queue: its first doorbell, the group that counted it, and its last doorbell."""

    def __iter__(self) -> Iterator[tuple[Key, Counter[str]]]:
        return iter(self.groups.items())


class _Summing(ABC, Generic[Key]):
    def empty(self) -> Sums[Key]:
        return Sums()

    @abstractmethod
    def of_part(self, part: Columns) -> Sums[Key]: ...

    def merge(self, earlier: Sums[Key], later: Sums[Key]) -> Sums[Key]:
        for key, sums in later:
            if earlier.groups.setdefault(key, sums) is not sums:
                earlier.groups[key].update(sums)
        for key, longest in later.longest.items():
            earlier.longest[key] = max(longest, earlier.longest.get(key, 0))
        earlier.launch_times.update(later.launch_times)
        for queue, (first, key, last) in later.doorbells.items():
            if before := earlier.doorbells.get(queue):
                # One doorbell can carry packets of two parts, and each has counted it.
                earlier.groups[key]["doorbells"] -= before[2] == first
                first, key = before[:2]
            earlier.doorbells[queue] = first, key, last
        return earlier


class CallSums(_Summing[CallKey]):
    """The aggregate of `calls`: the counts, times and sizes of each CallKey."""

    columns = (*CallKey._fields, "start", "end", "bytes", "polls", "blocking")

    def of_part(self, part: Columns) -> Sums[CallKey]:
        groups = Groups(part, CallKey._fields[1:])
        keys = [CallKey(part.process, *label) for label in groups.labels()]
        codes, size = groups.codes(), len(keys)
        returned = part.known("end")
        times = np.where(returned, part.numbers("end") - part.numbers("start"), 0)
        longest = np.zeros(size, np.int64)
        np.maximum.at(longest, codes, times)
        totals = {
            "rows": groups.sizes,
            "calls": _added(codes, size, part.numbers("polls", 1)),
            "ns": _added(codes, size, times),
            "blocked_ns": _added(codes, size, times * part.numbers("blocking")),
            # The size of a failed call can be anything, but no table adds up those groups.
            "bytes": _added(codes, size, part.numbers("bytes")),
            "sized": np.bincount(codes[part.known("bytes")], minlength=size),
            "unfinished": np.bincount(codes[~returned], minlength=size),
            "may_block": np.bincount(codes[~part.known("blocking")], minlength=size),
        }
        found = Sums(_by_key(keys, totals), dict(zip(keys, longest.tolist(), strict=True)))
        for kind in LAUNCH_KINDS:
            chosen = [key.kind == kind and key.took_effect for key in keys]
            if any(chosen):
                rounded = _rounded(times[np.array(chosen).take(codes) & returned])
                found.launch_times.update({(kind, time): count for time, count in rounded})
        return found


class PacketSums(_Summing[PacketKey]):
    """The aggregate of `packets`: packets, doorbells, timed and ns for each PacketKey."""

    def __init__(self, trace: Trace) -> None:
        times = ("start", "end") if trace.timed else ()
        self.columns = (*PacketKey._fields[:-1], "call", "doorbell", *times)

    def of_part(self, part: Columns) -> Sums[PacketKey]:
        groups = Groups(part, PacketKey._fields[1:-1])
        keys = [
            PacketKey._make((part.process, *label, seen))
            for label in groups.labels()
            for seen in (False, True)
        ]
        codes, size = groups.codes() * 2 + part.known("call"), len(keys)
        order, firsts = runs_by(part.numbers("queue"))
        doorbells, senders = (
            values if order is None else values.take(order)
            for values in (part.numbers("doorbell"), codes)
        )
        is_new = np.r_[True, doorbells[1:] != doorbells[:-1]]
        is_new[firsts] = True
        totals = {
            "packets": np.bincount(codes, minlength=size),
            "doorbells": np.bincount(senders[is_new], minlength=size),
        }
        if "end" in self.columns:
            timed = part.known("end")
            totals["timed"] = np.bincount(codes[timed], minlength=size)
            totals["ns"] = _added(
                codes, size, (part.numbers("end") - part.numbers("start")) * timed
            )
        edges = {
            keys[senders[first]].queue: (
                int(doorbells[first]),
                keys[senders[first]],
                int(doorbells[end - 1]),
            )
            for first, end in zip(firsts, [*firsts[1:], len(part)], strict=True)
        }
        return Sums(_by_key(keys, totals), doorbells=edges)


def call_sums(trace: Trace) -> Sums[CallKey]:
    """Read `calls`, and return its sums."""
    sums: Sums[CallKey] = aggregate(trace, "calls", [CallSums()])[0]
    return sums


def packet_sums(trace: Trace) -> Sums[PacketKey]:
    """Read `packets`, and return its sums. There are none unless it `knows_senders`."""
    return aggregate(trace, "packets", [PacketSums(trace)])[0] if knows_senders(trace) else Sums()


def knows_senders(trace: Trace) -> bool:
    """Say whether packets have their calls or, as in some imports, at least their streams."""
    return trace.has_calls or bool(trace.imported and "streams" not in trace.lacks)


def uncounted(trace: Trace) -> list[str]:
    """Return those of `packets`, `kernels` and `doorbells` that an import has too few of."""
    hidden_by = {
        "packets": {"barriers", "some_packets"},
        "kernels": {"some_packets"},
        "doorbells": {"doorbells"},
    }
    return [name for name, lacks in hidden_by.items() if lacks & trace.lacks]


def untied_processes(calls: Sums[CallKey], packets: Sums[PacketKey]) -> set[int]:
    """Return the processes with kernels that have no call, and launches that seem to send none.

    What each of their calls sent is unknown, and not zero.
    """
    launching = {
        (key.process, key.api) for key, _ in calls if key.kind in LAUNCH_KINDS and key.took_effect
    }
    tied = {(sender.process, sender.api) for sender, _ in packets if sender.seen}
    unseen = {sender.process for sender, _ in packets if sender.is_kernel and not sender.seen}
    return unseen & {process for process, _ in launching - tied}


def _rounded(times: Integers) -> Iterator[tuple[int, int]]:
    """Yield times, rounded down so that few are distinct, and how often each occurs."""
    counts = np.bincount(np.maximum(times, 0).astype(np.float32).view(np.int32) >> _DROPPED_BITS)
    used = np.flatnonzero(counts)
    values = (used.astype(np.int32) << _DROPPED_BITS).view(np.float32).astype(np.int64)
    return zip(values.tolist(), counts[used].tolist(), strict=True)


def _added(codes: Integers, size: int, values: Integers) -> Integers:
    sums = np.zeros(size, np.int64)
    np.add.at(sums, codes, values)
    return sums


def _by_key(keys: list[Key], totals: dict[str, NDArray[np.int64]]) -> dict[Key, Counter[str]]:
    """Return the sums of each group that has rows, which the first of `totals` counts."""
    rows = np.stack([*totals.values()], 1).tolist()
    return {
        key: Counter(dict(zip(totals, row, strict=True)))
        for key, row in zip(keys, rows, strict=True)
        if row[0]
    }
