"""Counts of a trace's packets. They are taken part by part, so memory does not grow with them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rocproxy.trace import Trace

_KEYS = ["queue", "kind", "origin", "kernel", "format"]
_BARRIERS = ["barrier_and", "barrier_or", "barrier_value"]
_COUNTS = ["packets", "dispatches", "barriers"]


@dataclass(frozen=True)
class Summary:
    """What a program sent. Counts of kinds, kernels and formats come largest first."""

    packets: int
    kinds: pd.DataFrame
    """kind, packets"""
    kernels: pd.DataFrame
    """kernel, origin, dispatches, queues. Kernels with no known name share one row of nulls."""
    queues: pd.DataFrame
    """queue, process, pid, rank, gpu, agent, size, error, packets, dispatches, barriers"""
    ranks: pd.DataFrame
    """rank, queues, packets, dispatches, barriers. Empty outside a launcher."""
    unknown_formats: pd.DataFrame
    """format, packets: those that were forwarded and kept, but that rocproxy cannot decode."""

    def dispatches(self, origin: str) -> int:
        """Return how many kernels of the `user`, or of the `runtime`, were dispatched."""
        return int(self.kernels["dispatches"][self.kernels["origin"] == origin].sum())


def summarize(trace: Trace, on_progress: Callable[[int], None] = lambda _: None) -> Summary:
    """Count the packets of `trace`. `on_progress` is told how many have been read so far."""
    counts = _count(trace, on_progress)
    kernels = (
        counts[counts["kind"] == "dispatch"]
        .groupby(["kernel", "origin"], dropna=False, as_index=False)
        .agg(dispatches=("packets", "sum"), queues=("queue", "nunique"))
    )
    queues = _queues(trace, counts)
    return Summary(
        packets=int(counts["packets"].sum()),
        kinds=_totals(counts, "kind"),
        kernels=_largest_first(kernels, "dispatches"),
        queues=queues,
        ranks=_ranks(trace, queues),
        unknown_formats=_totals(counts, "format"),
    )


def format_name(kind: str, number: int) -> str:
    """Name a packet that cannot be decoded, given its vendor format or else its type."""
    return f"vendor format {number}" if kind == "vendor" else f"packet type {number}"


def _count(trace: Trace, on_progress: Callable[[int], None]) -> pd.DataFrame:
    """Return the number of packets for each combination of _KEYS that occurs."""
    totals: Counter[tuple[Any, ...]] = Counter()
    done = 0
    for part in trace.scan("packets", [*_KEYS[:-1], "header", "vendor_format"]):
        part["format"] = part["vendor_format"].fillna(part["header"] & 0xFF)
        sizes = part.groupby(_KEYS, observed=True, dropna=False, sort=False).size()
        for *key, packets in sizes.reset_index().itertuples(index=False):
            totals[tuple(None if pd.isna(value) else value for value in key)] += packets
        done += len(part)
        on_progress(done)
    rows = [
        (queue, kind, origin, kernel, _unknown_format(kind, number), packets)
        for (queue, kind, origin, kernel, number), packets in totals.items()
    ]
    counts = pd.DataFrame(rows, columns=[*_KEYS, "packets"], dtype=object)
    return counts.astype({"queue": "int64", "packets": "int64"})


def _unknown_format(kind: str, number: int) -> str | None:
    return format_name(kind, number) if kind in ("vendor", "unknown") else None


def _totals(counts: pd.DataFrame, key: str) -> pd.DataFrame:
    return _largest_first(counts.groupby(key, as_index=False)[["packets"]].sum(), "packets")


def _largest_first(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.sort_values(column, ascending=False, kind="stable", ignore_index=True)


def _queues(trace: Trace, counts: pd.DataFrame) -> pd.DataFrame:
    sent = counts.assign(
        dispatches=counts["packets"] * (counts["kind"] == "dispatch"),
        barriers=counts["packets"] * counts["kind"].isin(_BARRIERS),
    )
    facts = trace.queues[["queue", "process", "pid", "rank", "gpu", "agent", "size", "error"]]
    # Outer: an idle queue has no packets, and in a live trace a new one has no row yet.
    queues = facts.astype({"process": "Int32", "pid": "Int32"}).merge(
        sent.groupby("queue", as_index=False)[_COUNTS].sum(), on="queue", how="outer"
    )
    queues[_COUNTS] = queues[_COUNTS].fillna(0).astype("int64")
    return queues


def _ranks(trace: Trace, queues: pd.DataFrame) -> pd.DataFrame:
    # Also the ranks that made no queue: those are the ones that a reader is looking for.
    ranks = pd.Index(sorted(set(trace.processes["rank"].dropna())), dtype="int64", name="rank")
    totals = queues.assign(queues=1).groupby("rank")[["queues", *_COUNTS]].sum()
    return totals.reindex(ranks, fill_value=0).reset_index()
