"""Counts of a trace's packets. They are taken part by part, so memory does not grow with them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rocproxy.analysis.aggregate import Aggregate, aggregate
from rocproxy.analysis.counts import COUNTS, Counts, PacketCounts, RangeCounts
from rocproxy.analysis.findings.examine import conclude, copy_survey, survey
from rocproxy.analysis.statistics import largest_first
from rocproxy.analysis.summary.call_sites import CallSites
from rocproxy.analysis.summary.copies import CopySums, by_direction
from rocproxy.analysis.summary.headline import QUEUE_FACTS, Headline
from rocproxy.analysis.summary.sent import count_sent
from rocproxy.analysis.summary.timing import TimeSums, Timing
from rocproxy.trace import Trace
from rocproxy.trace.tables.packets import BARRIERS, TRANSFERS


@dataclass(frozen=True)
class Summary:
    """What a program sent. Counts of kinds, kernels and formats come largest first."""

    packets: int
    """Those that were recorded, which is what all the tables count."""
    sent: int | None
    """With those that were lost or left out. None if the trace cannot tell."""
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
    not_judged: pd.DataFrame
    """finding, reason: the rules that this trace cannot answer"""
    steps: pd.DataFrame
    """length, repeats, replays, launches, kernels, and an example: the repeated steps"""
    idle: pd.DataFrame
    """queue, process, rank, gpu, cause, gaps, idle_ns. Needs `--timing` on a real GPU."""

    def dispatches(self, origin: str) -> int:
        """Return how many kernels of the `user`, or of the `runtime`, were dispatched."""
        return int(self.kernels["dispatches"][self.kernels["origin"] == origin].sum())

    def headline(self) -> Headline:
        """Return the part that `headline` counts too."""
        kernels, sizes = _rows(self.kernels), self.copies["bytes"]
        return Headline(
            packets=self.packets,
            sent=self.sent,
            kinds=dict(self.kinds.itertuples(index=False)),
            kernels={(row["kernel"], row["origin"]): row["dispatches"] for row in kernels},
            unknown_formats=dict(self.unknown_formats.itertuples(index=False)),
            transfer_kernels=self.transfer_kernels,
            queues=_rows(self.queues),
            ranks=len(self.ranks),
            copies=int(self.copies["copies"].sum()),
            copied_bytes=None if sizes.hasnans else int(sizes.sum()),
        )


def summarize(trace: Trace, on_progress: Callable[[int], None] = lambda _: None) -> Summary:
    """Count the packets of `trace`. `on_progress` is told how many have been dealt with so far."""
    times = TimeSums(trace) if trace.timed else None
    wanted: dict[str, Aggregate[Any] | None] = {
        "counts": PacketCounts(),
        "ranges": RangeCounts(),
        "sites": CallSites() if trace.count("stacks") else None,
        "times": times,
        "findings": (rules := survey(trace)),
    }
    used = {name: one for name, one in wanted.items() if one is not None}
    states = dict(
        zip(used, aggregate(trace, "packets", [*used.values()], on_progress), strict=True)
    )
    counts: Counts = states["counts"]
    rows = [(*key, packets) for key, packets in counts.queue_and_kind.items()]
    sent = pd.DataFrame(rows, columns=["queue", "kind", "packets"], dtype=object)
    sent = sent.astype({"queue": "int64", "packets": "int64"})
    copy_rules = copy_survey(trace, rules, states["findings"])
    copy_sums, copy_tallies = aggregate(trace, "copies", [CopySums(), copy_rules])
    kernels, queues, copies = _kernels(counts), _queues(trace, sent), by_direction(copy_sums)
    return Summary(
        packets=int(sent["packets"].sum()),
        sent=count_sent(trace),
        kinds=_totals(sent, "kind"),
        kernels=kernels,
        queues=_told(trace, queues),
        ranks=_told(trace, _ranks(trace, queues)),
        unknown_formats=_formats(counts),
        call_sites=CallSites.table(states.get("sites", {})),
        ranges=_told(trace, RangeCounts.table(states["ranges"])),
        copies=copies,
        transfer_kernels={verb: counts.transfers[verb] for verb in TRANSFERS},
        timing=times.timing(states["times"], kernels, queues, copies) if times else None,
        **vars(conclude(trace, rules, states["findings"], copy_tallies)),
    )


def _rows(table: pd.DataFrame) -> list[Any]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _told(trace: Trace, counts: pd.DataFrame) -> pd.DataFrame:
    """A source that does not see barriers has not seen none."""
    unknown = pd.Series(None, counts.index, "Int64")
    return counts.assign(barriers=unknown) if "barriers" in trace.lacks else counts


def _kernels(counts: Counts) -> pd.DataFrame:
    rows = [(*key, size, len(counts.queues_of_kernel[key])) for key, size in counts.kernels.items()]
    table = pd.DataFrame(rows, columns=["kernel", "origin", "dispatches", "queues"])
    table = table.astype({"dispatches": "int64", "queues": "int64"})
    return largest_first(table.sort_values(["kernel", "origin"]), "dispatches")


def _formats(counts: Counts) -> pd.DataFrame:
    table = pd.DataFrame(counts.formats.items(), columns=["format", "packets"])
    return _totals(table.astype({"packets": "int64"}), "format")


def _totals(counts: pd.DataFrame, key: str) -> pd.DataFrame:
    return largest_first(counts.groupby(key, as_index=False)[["packets"]].sum(), "packets")


def _queues(trace: Trace, counts: pd.DataFrame) -> pd.DataFrame:
    sent = counts.assign(
        dispatches=counts["packets"] * (counts["kind"] == "dispatch"),
        barriers=counts["packets"] * counts["kind"].isin(BARRIERS),
    )
    facts = trace.queues[QUEUE_FACTS]
    # Outer: an idle queue has no packets, and in a live trace a new one has no row yet.
    queues = facts.astype({"process": "Int32", "pid": "Int32"}).merge(
        sent.groupby("queue", as_index=False)[COUNTS].sum(), on="queue", how="outer"
    )
    queues[COUNTS] = queues[COUNTS].fillna(0).astype("int64")
    return queues


def _ranks(trace: Trace, queues: pd.DataFrame) -> pd.DataFrame:
    # Also the ranks that made no queue: those are the ones that a reader is looking for.
    ranks = pd.Index(sorted(set(trace.processes["rank"].dropna())), dtype="int64", name="rank")
    totals = queues.assign(queues=1).groupby("rank")[["queues", *COUNTS]].sum()
    return totals.reindex(ranks, fill_value=0).reset_index()
