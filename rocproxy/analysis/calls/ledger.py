"""Matches each free with its allocation, in memory that grows only with what is held at once."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.analysis.aggregate import aggregate
from rocproxy.trace import Trace
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.files.listing import Part
from rocproxy.trace.stored import schema_of
from rocproxy.trace.tables.schema import NEVER

MEMORIES = ("device", "pinned", "managed")
_MAP, _UNMAP, _RESET = "hipMemMap", "hipMemUnmap", "hipDeviceReset"
_CHOOSING = ("process", "call", "kind", "api", "start", "result", "captured", "handle")
_READ = (*_CHOOSING, "end", "bytes", "gpu", "host_memory", "site")

_CHANGE = np.dtype(
    [
        *((name, "i8") for name in ("time", "call", "bytes", "held")),
        ("handle", "u8"),
        *((name, "i4") for name in ("memory", "gpu", "caller")),
        *((name, "?") for name in ("allocates", "sized", "is_mapping", "resets")),
    ]
)
Changes = NDArray[np.void]


class Place(NamedTuple):
    """A position in MEMORIES, and a GPU or -1."""

    memory: int
    gpu: int


@dataclass(frozen=True)
class Sighting:
    """What a first look at a part of `calls` shows."""

    process: int
    rows: int
    last_call: int
    first_change: int | None
    """When its first allocation or free began."""


Sightings = dict[Path | None, Sighting]


class ChangeFinder:
    """The aggregate of `calls` that gives a Sighting of each part."""

    columns = _CHOOSING

    def empty(self) -> Sightings:
        return {}

    def of_part(self, part: Columns) -> Sightings:
        starts = part.numbers("start")[_changes_memory(part)]
        first = int(starts.min()) if len(starts) else None
        last_call = int(part.numbers("call").max())
        return {part.path: Sighting(part.process, len(part), last_call, first)}

    def merge(self, earlier: Sightings, later: Sightings) -> Sightings:
        earlier |= later
        return earlier


class Ledger:
    """The allocations of one process. `live` has those that are held after the changes so far."""

    def __init__(self, process: int, parts: list[tuple[int, Part]], is_whole: bool) -> None:
        """`parts` come with the times of their first changes."""
        self.process = process
        self.is_whole = is_whole
        """Whether every change is known."""
        self.live: Changes = np.empty(0, _CHANGE)
        self._parts = sorted(parts, key=lambda one: one[0])
        self._held: Counter[Place] = Counter()
        self._callers: dict[tuple[str, str | None], int] = {}
        self._mapped: list[int] = []

    def changes(self) -> Iterator[Changes]:
        """Yield the allocations and frees in order of time. This can be done once."""
        waiting = np.empty(0, _CHANGE)
        limits = [*(first for first, _ in self._parts[1:]), NEVER]
        for (_, part), limit in zip(self._parts, limits, strict=True):
            waiting = np.concatenate([waiting, self._read(part)])
            waiting = waiting[np.argsort(waiting["time"], kind="stable")]
            # The threads of a process are stored in turns, so a later part can have earlier rows.
            due, waiting = np.split(waiting, [waiting["time"].searchsorted(limit)])
            for rows in np.split(due, np.flatnonzero(due["resets"])):
                if len(rows) and rows["resets"][0]:
                    rows = np.concatenate([self._freed_by_reset(rows[0]), rows[1:]])
                if len(matched := self._matched(self._with_single_unmaps(rows))):
                    yield matched

    def callers(self) -> list[tuple[str, str | None]]:
        """Return the function and the site for each value of `caller`."""
        return [*self._callers]

    @staticmethod
    def by_place(changes: Changes) -> Iterator[tuple[Place, Mask]]:
        """Yield each place that some of `changes` are in, and which those are."""
        for memory in np.unique(changes["memory"]).tolist():
            is_in = changes["memory"] == memory
            for gpu in np.unique(changes["gpu"][is_in]).tolist():
                yield Place(memory, gpu), is_in & (changes["gpu"] == gpu)

    def _read(self, stored: Part) -> Changes:
        part = stored.columns(schema_of("calls", _READ))
        part = part.where(_changes_memory(part))
        rows, apis = np.zeros(len(part), _CHANGE), part.texts("api")
        rows["allocates"] = part.texts("kind").among("allocate")
        # An address can be handed out again before the call that frees it has returned.
        rows["time"] = np.where(rows["allocates"], part.numbers("end"), part.numbers("start"))
        for name in ("call", "bytes", "handle"):
            rows[name] = part.numbers(name)
        rows["gpu"], rows["sized"] = part.numbers("gpu", -1), part.known("bytes")
        for number, memory in enumerate(MEMORIES):
            rows["memory"][part.texts("host_memory").among(memory)] = number
        rows["is_mapping"], rows["resets"] = apis.among(_MAP, _UNMAP), apis.among(_RESET)
        groups, callers = Groups(part, ["api", "site"]), self._callers
        numbers = [callers.setdefault(label, len(callers)) for label in groups.labels()]
        rows["caller"] = np.array(numbers, np.int32)[groups.codes()]
        return rows

    def _freed_by_reset(self, reset: np.void) -> Changes:
        freed = self.live.copy()
        if len(freed) and len({gpu for _, gpu in self._held if gpu >= 0}) > 1:
            self.is_whole = False  # The call does not say which GPU it resets.
            return freed[:0]
        freed["allocates"] = freed["is_mapping"] = False
        freed["time"], freed["call"] = reset["time"], reset["call"]
        self._mapped.clear()
        return freed

    def _with_single_unmaps(self, rows: Changes) -> Changes:
        """Replace each hipMemUnmap with a free for every mapping in its range of addresses."""
        if not rows["is_mapping"].any():
            return rows
        copies, handles = np.ones(len(rows), np.intp), []
        for at in np.flatnonzero(rows["is_mapping"]).tolist():
            address, size = int(rows["handle"][at]), int(rows["bytes"][at])
            if rows["allocates"][at]:
                insort(self._mapped, address)
                handles.append(address)
            else:
                low, high = (bisect_left(self._mapped, one) for one in (address, address + size))
                handles += self._mapped[low:high]
                copies[at] = high - low
                del self._mapped[low:high]
        rows = rows.repeat(copies)
        rows["handle"][rows["is_mapping"]] = np.array(handles, np.uint64)
        return rows

    def _matched(self, rows: Changes) -> Changes:
        """Give each free the size and the place of its allocation, and drop those without one."""
        old, both = len(self.live), np.concatenate([self.live, rows])
        # By address, and then in order of time.
        order = np.argsort(both["handle"], kind="stable")
        handles, allocates = both["handle"][order], both["allocates"][order]
        is_same = handles[1:] == handles[:-1]
        pairs = np.flatnonzero(is_same & allocates[:-1] & ~allocates[1:])
        made, frees = order[pairs], order[pairs + 1]
        for name in ("memory", "gpu", "sized"):
            both[name][frees] = both[name][made]
        both["bytes"][frees] = -both["bytes"][made]
        if (is_same & allocates[:-1] & allocates[1:]).any():
            self.is_whole = False  # An address was given out twice, so a free was not seen.
        self.live = both[order[allocates & np.r_[~is_same, True][: len(both)]]]
        is_kept = both["allocates"].copy()
        is_kept[frees] = True
        changes: Changes = both[old:][is_kept[old:]]
        for place, own in self.by_place(changes):
            held = self._held[place] + changes["bytes"][own].cumsum()
            changes["held"][own], self._held[place] = held, int(held[-1])
        return changes


def ledgers(trace: Trace, sightings: Sightings | None = None) -> Iterator[Ledger]:
    """Yield a Ledger for each process that allocates or frees, given ChangeFinder's state."""
    found: Sightings = (
        aggregate(trace, "calls", [ChangeFinder()])[0] if sightings is None else sightings
    )
    parts, rows, last_calls = defaultdict(list), Counter[int](), Counter[int]()
    for part in trace.parts("calls"):
        one = found[part.path]
        rows[one.process] += one.rows
        last_calls[one.process] = max(last_calls[one.process], one.last_call)
        if one.first_change is not None:
            parts[one.process].append((one.first_change, part))
    counts = ["calls", "unrecorded_calls", "lost_calls"]
    made = {
        row["process"]: sum(row[name] or 0 for name in counts)
        for row in trace.rows("processes", ["process", *counts])
    }
    for process, own in parts.items():
        yield Ledger(process, own, rows[process] == last_calls[process] == made.get(process))


def _changes_memory(part: Columns) -> Mask:
    chosen = part.texts("kind").among("allocate", "free") & part.known("handle")
    chosen |= part.texts("api").among(_RESET)
    chosen &= (part.numbers("result", 1) == 0) & ~part.numbers("captured")
    return chosen
