"""The memory that a program holds through HIP: its allocations, their peak, and what stays."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.calls.frames import owned
from rocproxy.analysis.calls.ledger import MEMORIES, Ledger, Place, Sightings, ledgers
from rocproxy.analysis.statistics import largest_first
from rocproxy.trace import Trace

_PLACE = {"memory": "object", "gpu": "Int32"}
_TOTALS = {
    **_PLACE,
    "allocations": "int64",
    **dict.fromkeys(["allocated_bytes", "largest_bytes", "peak_bytes", "peak_time"], "Int64"),
    **dict.fromkeys(["never_freed", "never_freed_bytes"], "Int64"),
}
_LEFT = {**_PLACE, "api": "object", "site": "object", "allocations": "int64", "bytes": "Int64"}


@dataclass(frozen=True)
class MemoryUse:
    """The tables of `memory_use` and `never_freed`."""

    totals: pd.DataFrame
    never_freed: pd.DataFrame


def memory_use(trace: Trace) -> pd.DataFrame:
    """Return a row for each process and each GPU or kind of host memory that it allocated on.

    The peak and what is never freed are null unless the trace has all calls of the process.
    """
    return follow_memory(trace).totals


def never_freed(trace: Trace) -> pd.DataFrame:
    """Return the allocations that were still held at the end, by function and site."""
    return follow_memory(trace).never_freed


def memory_changes(trace: Trace) -> Iterator[pd.DataFrame]:
    """Yield process, time, call, memory, gpu, bytes and held, for each allocation and free.

    Each batch is of one process, whose rows come in order of time. `bytes` is negative for a free,
    and `held` is the total in that memory afterwards. It is null where `memory_use` has no peak.
    """
    for ledger in ledgers(trace):
        for changes in ledger.changes():
            is_known = changes["sized"] & ledger.is_whole
            yield pd.DataFrame(
                {
                    "process": ledger.process,
                    "time": changes["time"],
                    "call": changes["call"],
                    "memory": pd.Categorical.from_codes(changes["memory"], pd.Index(MEMORIES)),
                    "gpu": pd.arrays.IntegerArray(changes["gpu"].copy(), changes["gpu"] < 0),
                    "bytes": pd.arrays.IntegerArray(changes["bytes"].copy(), ~changes["sized"]),
                    "held": pd.arrays.IntegerArray(changes["held"].copy(), ~is_known),
                }
            )


def follow_memory(trace: Trace, sightings: Sightings | None = None) -> MemoryUse:
    """Go through every allocation and free once."""
    totals, left = [], []
    for ledger in ledgers(trace, sightings):
        places = _totals(ledger)
        stays = [*_stays(ledger)] if ledger.is_whole else []
        for place, sums in sorted(places.items()):
            row: dict[str, Any] = {**_named(ledger, place), "allocations": sums["allocations"]}
            if is_sized := sums["sized"] == sums["allocations"]:
                row |= {name: sums[name] for name in ("allocated_bytes", "largest_bytes")}
            if ledger.is_whole:
                own = [one for its_place, one in stays if its_place == place]
                row["never_freed"] = sum(one["allocations"] for one in own)
                if is_sized:
                    row |= {name: sums[name] for name in ("peak_bytes", "peak_time")}
                    row["never_freed_bytes"] = sum(one["bytes"] for one in own)
            totals.append(row)
        left += [one for _, one in stays]
    return MemoryUse(
        owned(trace, totals, _TOTALS), largest_first(owned(trace, left, _LEFT), "bytes")
    )


def _totals(ledger: Ledger) -> dict[Place, Counter[str]]:
    places: defaultdict[Place, Counter[str]] = defaultdict(Counter)
    for changes in ledger.changes():
        for place, rows in ledger.by_place(changes):
            sums, own = places[place], changes[rows]
            made = own[own["allocates"]]
            sums.update(allocations=len(made), sized=int(made["sized"].sum()))
            sums["allocated_bytes"] += int(made["bytes"].sum())
            sums["largest_bytes"] = int(made["bytes"].max(initial=sums["largest_bytes"]))
            peak = own[np.argmax(own["held"])]
            if peak["held"] > sums["peak_bytes"]:
                sums["peak_bytes"], sums["peak_time"] = int(peak["held"]), int(peak["time"])
    return places


def _stays(ledger: Ledger) -> Iterator[tuple[Place, dict[str, Any]]]:
    callers = ledger.callers()
    for place, rows in ledger.by_place(ledger.live):
        own = ledger.live[rows]
        for number in np.unique(own["caller"]).tolist():
            (api, site), same = callers[number], own[own["caller"] == number]
            size = int(same["bytes"].sum()) if same["sized"].all() else None
            counts = {"allocations": len(same), "bytes": size}
            yield place, {**_named(ledger, place), "api": api, "site": site, **counts}


def _named(ledger: Ledger, place: Place) -> dict[str, Any]:
    gpu = None if place.gpu < 0 else place.gpu
    return {"process": ledger.process, "memory": MEMORIES[place.memory], "gpu": gpu}
