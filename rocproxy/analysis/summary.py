"""Counts of a trace's packets. They are taken part by part, so memory does not grow with them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.call_sites import call_sites
from rocproxy.analysis.copies import by_direction
from rocproxy.analysis.findings import findings
from rocproxy.analysis.statistics import Groups, largest_first
from rocproxy.analysis.timing import Timing, measure
from rocproxy.trace import Trace
from rocproxy.trace.schema import BARRIERS, TRANSFERS

_KEYS = ["queue", "kind", "origin", "kernel", "transfer", "format"]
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
    call_sites: pd.DataFrame
    """api, site, function, file, line, packets, dispatches, barriers. Needs `--stacks`."""
    ranges: pd.DataFrame
    """range, packets, dispatches, barriers. Packets outside any range are left out."""
    copies: pd.DataFrame
    """direction, copies, bytes; and timed, timed_bytes, total_ns for those that have a time"""
    transfer_kernels: dict[str, int]
    """How many dispatches were a `copy` or a `fill` by HIP. These are not among `copies`."""
    timing: Timing | None
    """None unless the trace is `timed`."""
    findings: pd.DataFrame
    """finding, title, evidence, size, unit, where, advice, and an example: docs/findings.md"""

    def dispatches(self, origin: str) -> int:
        """Return how many kernels of the `user`, or of the `runtime`, were dispatched."""
        return int(self.kernels["dispatches"][self.kernels["origin"] == origin].sum())


def summarize(trace: Trace, on_progress: Callable[[int], None] = lambda _: None) -> Summary:
    """Count the packets of `trace`. `on_progress` is told how many have been dealt with so far."""
    passes, total = 1 + trace.timed, trace.count("packets")
    counts, ranges = _count(trace, lambda done: on_progress(done // passes))
    kernels = (
        counts[counts["kind"] == "dispatch"]
        .groupby(["kernel", "origin"], dropna=False, as_index=False)
        .agg(dispatches=("packets", "sum"), queues=("queue", "nunique"))
    )
    kernels = largest_first(kernels, "dispatches")
    queues, copies, timing = _queues(trace, counts), by_direction(trace), None
    if trace.timed:
        timing = measure(
            trace, kernels, queues, copies, lambda done: on_progress((total + done) // passes)
        )
    return Summary(
        packets=int(counts["packets"].sum()),
        kinds=_totals(counts, "kind"),
        kernels=kernels,
        queues=queues,
        ranks=_ranks(trace, queues),
        unknown_formats=_totals(counts, "format"),
        call_sites=call_sites(trace),
        ranges=ranges,
        copies=copies,
        transfer_kernels={
            verb: int(counts["packets"][counts["transfer"] == verb].sum()) for verb in TRANSFERS
        },
        timing=timing,
        findings=findings(trace),
    )


def format_name(kind: str, header: int, vendor_format: int | None) -> str | None:
    """Name the format of a packet that cannot be decoded. Return None for any other."""
    if kind == "vendor":
        return f"vendor format {vendor_format}"
    return f"packet type {header & 0xFF}" if kind == "unknown" else None


def _count(trace: Trace, on_progress: Callable[[int], None]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the packets for each combination of _KEYS that occurs, and the counts by range."""
    by_range: dict[str, Counter[Any]] = {name: Counter() for name in _COUNTS}
    totals: Counter[tuple[Any, ...]] = Counter()
    done = 0
    for part in trace.scan("packets", [*_KEYS[:-1], "header", "vendor_format", "range"]):
        for queue, kind, *names, header, vendor_format, _, packets in _distinct(part):
            totals[(queue, kind, *names, format_name(kind, header, vendor_format))] += packets
        if len(part["range"].cat.categories):
            _count_by_range(part, by_range)
        done += len(part)
        on_progress(done)
    rows = [(*key, packets) for key, packets in totals.items()]
    counts = pd.DataFrame(rows, columns=[*_KEYS, "packets"], dtype=object)
    ranges = pd.DataFrame(by_range, dtype="int64").reset_index(names="range")
    return counts.astype({"queue": "int64", "packets": "int64"}), largest_first(ranges, "packets")


def _count_by_range(part: pd.DataFrame, totals: dict[str, Counter[Any]]) -> None:
    # Apart from the other keys, since a program may name a new range in every step.
    ranges, kinds = Groups(part["range"]), part["kind"]
    chosen = (kinds.notna(), kinds == "dispatch", kinds.isin(BARRIERS))
    for name, rows in zip(_COUNTS, chosen, strict=True):
        counts = np.bincount(ranges.codes[rows.to_numpy()], minlength=len(ranges.labels))
        totals[name].update(dict(zip(ranges.labels[1:], counts[1:].tolist(), strict=True)))


def _distinct(part: pd.DataFrame) -> list[list[Any]]:
    """Return one row for each group of like packets, followed by the group's size."""
    # Packed into one integer, because pandas groups by several nullable columns far more slowly.
    key = pd.factorize(part["queue"].to_numpy())[0]
    key = key * (len(part["kernel"].cat.categories) + 1) + part["kernel"].cat.codes.to_numpy()
    key = key << 8 | part["header"].to_numpy() & 0xFF
    key = key << 8 | part["vendor_format"].to_numpy(np.int32, na_value=0)
    groups, keys = pd.factorize(key)
    examples = np.empty(len(keys), np.intp)
    examples[groups] = np.arange(len(part))
    rows = part.iloc[examples].assign(packets=np.bincount(groups))
    return [[None if pd.isna(value) else value for value in row] for row in rows.to_numpy(object)]


def _totals(counts: pd.DataFrame, key: str) -> pd.DataFrame:
    return largest_first(counts.groupby(key, as_index=False)[["packets"]].sum(), "packets")


def _queues(trace: Trace, counts: pd.DataFrame) -> pd.DataFrame:
    sent = counts.assign(
        dispatches=counts["packets"] * (counts["kind"] == "dispatch"),
        barriers=counts["packets"] * counts["kind"].isin(BARRIERS),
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
