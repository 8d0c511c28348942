"""The time in each of HIP's functions, and launches by graph beside launches one by one."""

from collections import Counter, defaultdict

import pandas as pd

from rocproxy.analysis.calls.frames import typed
from rocproxy.analysis.calls.sums import (
    CallKey,
    PacketKey,
    Sums,
    call_sums,
    packet_sums,
    uncounted,
    untied_processes,
)
from rocproxy.analysis.statistics import largest_first
from rocproxy.trace import Trace

_APIS = {
    **dict.fromkeys(["api", "kind"], "object"),
    **dict.fromkeys(["calls", "captured", "failed", "unfinished"], "int64"),
    **dict.fromkeys(["packets", "total_ns", "mean_ns", "max_ns", "blocked_ns", "bytes"], "Int64"),
}
_SENT = ["kernels", "packets", "doorbells"]
_GRAPHS = {
    "launched": "object",
    "calls": "int64",
    **dict.fromkeys(_SENT, "Int64"),
    **dict.fromkeys(["host_ns", "max_ns"], "int64"),
    "median_ns": "Int64",
}
_WAYS = {"graph_launch": "in graphs", "launch": "outside graphs"}


def api_times(trace: Trace) -> pd.DataFrame:
    """Return a row for each HIP function that was called, the one with the most time first."""
    return api_table(trace, call_sums(trace), packet_sums(trace))


def graph_use(trace: Trace) -> pd.DataFrame:
    """Return a row for the launches `in graphs`, and one for those `outside graphs`."""
    return graph_table(trace, call_sums(trace), packet_sums(trace))


def api_table(trace: Trace, calls: Sums[CallKey], packets: Sums[PacketKey]) -> pd.DataFrame:
    """Return what `api_times` does."""
    totals: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for key, sums in calls:
        own = totals[key.api, key.kind]
        own.update(calls=sums["calls"], total_ns=sums["ns"], blocked_ns=sums["blocked_ns"])
        own["captured"] += sums["rows"] * key.captured
        own["failed"] += sums["rows"] * key.failed
        own.update(unfinished=sums["unfinished"], may_block=sums["may_block"])
        own["no_result"] += sums["rows"] * (key.result is None) - sums["unfinished"]
        own["max_ns"] = max(own["max_ns"], calls.longest[key])
        if key.took_effect:
            own.update(bytes=sums["bytes"], sized=sums["sized"], done=sums["rows"])
    sent: Counter[str | None] = Counter()
    for sender, sums in packets:
        sent[sender.api] += sums["packets"] * sender.seen
    rows, is_untied = [], bool(untied_processes(calls, packets))
    for (api, kind), own in sorted(totals.items()):
        row: dict[str, object] = {**own, "api": api, "kind": kind, "packets": sent[api]}
        if is_untied or "packets" in uncounted(trace):
            row["packets"] = None
        if own["may_block"]:
            row["blocked_ns"] = None
        if own["no_result"] > 0:
            row["failed"] = None
        if not own["done"] or own["sized"] < own["done"]:
            row["bytes"] = None
        returned = own["calls"] - own["unfinished"]
        # A run of polls lasts from the first to the last, with whatever lay between them.
        if returned and kind != "poll":
            row["mean_ns"] = round(own["total_ns"] / returned)
        elif not returned:
            row |= dict.fromkeys(["total_ns", "max_ns", "blocked_ns"])
        if own["unfinished"] and "call_ends" in trace.lacks:
            row |= dict.fromkeys(["unfinished", "failed", "total_ns", "max_ns", "blocked_ns"])
        rows.append(row)
    unknown = [name for name in ("failed", "unfinished") if any(row[name] is None for row in rows)]
    return largest_first(typed(rows, _APIS | dict.fromkeys(unknown, "Int64")), "total_ns")


def graph_table(trace: Trace, calls: Sums[CallKey], packets: Sums[PacketKey]) -> pd.DataFrame:
    """Return what `graph_use` does."""
    totals = {kind: Counter(dict.fromkeys([*_GRAPHS][1:], 0)) for kind in _WAYS}
    kinds: dict[str | None, str] = {}
    for key, sums in calls:
        if key.kind in totals:
            kinds[key.api] = key.kind
            if key.took_effect:
                own = totals[key.kind]
                own.update(calls=sums["calls"], host_ns=sums["ns"])
                own["max_ns"] = max(own["max_ns"], calls.longest[key])
    for sender, sums in packets:
        if sender.seen and sender.api in kinds:
            own = totals[kinds[sender.api]]
            own.update(packets=sums["packets"], doorbells=sums["doorbells"])
            own["kernels"] += sums["packets"] * sender.is_kernel
    unknown = dict.fromkeys(_SENT if untied_processes(calls, packets) else ())
    unknown |= dict.fromkeys(uncounted(trace))
    rows = [
        {"launched": _WAYS[kind], **own, **unknown, "median_ns": _median(calls, kind)}
        for kind, own in totals.items()
    ]
    return typed(rows if kinds else [], _GRAPHS)


def _median(calls: Sums[CallKey], kind: str) -> int | None:
    counts = {time: count for (own, time), count in calls.launch_times.items() if own == kind}
    left = sum(counts.values()) / 2
    for time in sorted(counts):
        if (left := left - counts[time]) <= 0:
            return time
    return None
