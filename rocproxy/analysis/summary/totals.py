"""Counts of a trace's packets. They are taken part by part, so memory does not grow with them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from rocproxy.analysis.aggregate import Aggregate, aggregate
from rocproxy.analysis.calls.answers import Answers, answer, call_aggregates, packet_aggregates
from rocproxy.analysis.counts import TOTALS, KernelName, PacketCounter, PacketCounts, is_known
from rocproxy.analysis.findings.examine import conclude, copy_survey, gather, survey
from rocproxy.analysis.statistics import largest_first
from rocproxy.analysis.summary.call_sites import CallSites
from rocproxy.analysis.summary.copies import by_direction, fills_of, moved_in
from rocproxy.analysis.summary.headline import QUEUE_FACTS, Headline
from rocproxy.analysis.summary.ranges import RangeCounts
from rocproxy.analysis.summary.sent import count_sent
from rocproxy.analysis.summary.timing import TimeSums, Timing
from rocproxy.analysis.transfers import TransferCounter, count_transfers
from rocproxy.analysis.work import count_work, unfinished_dispatches
from rocproxy.trace import Trace
from rocproxy.trace.tables.counters import FIGURES
from rocproxy.trace.tables.packets import TRANSFERS

_Aggregates = dict[str, Aggregate[Any] | None]


@dataclass(frozen=True)
class Summary(Answers):
    """What a program sent. Counts of kinds, kernels and formats come largest first."""

    packets: int
    """The packets that were recorded. All the tables count these."""
    sent: int | None
    """The packets that were sent, including any lost or left out. None if that is unknown."""
    kinds: pd.DataFrame
    """kind, packets"""
    kernels: pd.DataFrame
    """kernel, origin, dispatches, queues. Kernels with no known name share one row of nulls."""
    counters: pd.DataFrame
    """kernel, origin, dispatches, and the sums of `Trace.counters`. Needs `--sim-compute`."""
    unfinished_dispatches: int
    """With `--sim-compute`, those that have no counters because they faulted or had not ended."""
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
    """direction, copies, bytes, unsized, timed, timed_bytes, total_ns, untimed: docs/timeline.md"""
    fills: pd.DataFrame
    """The same for fills, in at most one row and with no direction."""
    transfer_kernels: dict[str, int]
    """How many dispatches were a `copy` or a `fill` by HIP."""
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
        """Return the figures that close a run."""
        kernels = _rows(self.kernels)
        return Headline(
            packets=self.packets,
            sent=self.sent,
            kinds=dict(self.kinds.itertuples(index=False)),
            kernels={(row["kernel"], row["origin"]): row["dispatches"] for row in kernels},
            unknown_formats=dict(self.unknown_formats.itertuples(index=False)),
            queues=_rows(self.queues),
            ranks=len(self.ranks),
            copies=moved_in(self.copies, "copies"),
            fills=moved_in(self.fills, "fills"),
        )


def summarize(trace: Trace, on_progress: Callable[[int], None] = lambda _: None) -> Summary:
    """Count the packets of `trace`. `on_progress` is told how many have been dealt with so far."""
    times = TimeSums(trace) if trace.timed else None
    of_packets: _Aggregates = {
        "counts": PacketCounter(),
        "transfers": TransferCounter("packets", trace.timed),
        "ranges": RangeCounts(),
        "sites": CallSites() if trace.count("stacks") else None,
        "times": times,
        "findings": (rules := survey(trace)),
        **packet_aggregates(trace),
    }
    states = _in_one_pass(trace, "packets", of_packets, on_progress)
    counts: PacketCounts = states["counts"]
    copy_rules = copy_survey(trace, rules, states["findings"])
    copy_tallies, copied = aggregate(
        trace, "copies", [copy_rules, TransferCounter("copies", trace.timed)]
    )
    evidence = gather(trace, rules, states["findings"], copy_tallies)
    of_calls: _Aggregates = {"called": TransferCounter("calls"), "causes": evidence.call_survey()}
    states |= _in_one_pass(trace, "calls", of_calls | call_aggregates())
    transfers = count_transfers(
        trace, packets=states["transfers"], copies=copied, calls=states["called"]
    )
    kernels, queues, copies = _kernels(counts), _queues(trace, counts), by_direction(transfers)
    return Summary(
        packets=counts.queue_and_kind.total(),
        sent=count_sent(trace),
        kinds=_packets_by("kind", counts.kinds()),
        kernels=kernels,
        counters=_counters(trace),
        unfinished_dispatches=unfinished_dispatches(trace),
        queues=_with_unknown_barriers(trace, queues),
        ranks=_with_unknown_barriers(trace, _ranks(trace, queues)),
        unknown_formats=_packets_by("format", counts.formats),
        call_sites=_with_unknown_barriers(trace, CallSites.table(states.get("sites", {}))),
        ranges=_with_unknown_barriers(trace, RangeCounts.table(states["ranges"])),
        copies=copies,
        fills=fills_of(transfers),
        transfer_kernels={verb: counts.transfers[verb] for verb in TRANSFERS},
        timing=times.timing(states["times"], kernels, queues, copies) if times else None,
        **vars(answer(trace, states)),
        **vars(conclude(replace(evidence, surveyed_calls=states["causes"]))),
    )


def _in_one_pass(
    trace: Trace,
    table: str,
    wanted: _Aggregates,
    on_progress: Callable[[int], None] = lambda _: None,
) -> dict[str, Any]:
    used = {name: one for name, one in wanted.items() if one is not None}
    return dict(zip(used, aggregate(trace, table, [*used.values()], on_progress), strict=True))


def _rows(table: pd.DataFrame) -> list[Any]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _with_unknown_barriers(trace: Trace, counts: pd.DataFrame) -> pd.DataFrame:
    """If the trace's source does not record barriers, their count is unknown, not zero."""
    if is_known("kinds.barrier_and", trace.lacks):
        return counts
    return counts.assign(barriers=pd.Series(None, counts.index, "Int64"))


def _kernels(counts: PacketCounts) -> pd.DataFrame:
    rows = [(*key, size, len(counts.queues_of_kernel[key])) for key, size in counts.kernels.items()]
    table = pd.DataFrame(rows, columns=["kernel", "origin", "dispatches", "queues"])
    table = table.astype({"dispatches": "int64", "queues": "int64"})
    return largest_first(table.sort_values(["kernel", "origin"]), "dispatches")


def _counters(trace: Trace) -> pd.DataFrame:
    kernels: defaultdict[KernelName, Counter[str]] = defaultdict(Counter)
    for one, figures in count_work(trace).items():
        kernels[one.kernel, one.origin].update(figures)
    numbers = ["dispatches", *FIGURES]
    rows = [(*key, *(its[name] for name in numbers)) for key, its in kernels.items()]
    table = pd.DataFrame(rows, columns=["kernel", "origin", *numbers])
    table = table.astype(dict.fromkeys(numbers, "int64"))
    return largest_first(table.sort_values(["kernel", "origin"]), "instructions")


def _packets_by(column: str, packets: Mapping[str, int]) -> pd.DataFrame:
    table = pd.DataFrame(sorted(packets.items()), columns=[column, "packets"])
    return largest_first(table.astype({"packets": "int64"}), "packets")


def _queues(trace: Trace, counts: PacketCounts) -> pd.DataFrame:
    rows = [(queue, *(its[name] for name in TOTALS)) for queue, its in counts.queues().items()]
    totals = pd.DataFrame(rows, columns=["queue", *TOTALS], dtype="int64")
    facts = trace.queues[QUEUE_FACTS]
    # An outer join: an idle queue has no packets, and a new queue of a live trace has no row yet.
    queues = facts.astype({"process": "Int32", "pid": "Int32"}).merge(
        totals, on="queue", how="outer"
    )
    queues[TOTALS] = queues[TOTALS].fillna(0).astype("int64")
    return queues


def _ranks(trace: Trace, queues: pd.DataFrame) -> pd.DataFrame:
    # Ranks that made no queue are listed too, since a reader is often looking for exactly those.
    ranks = pd.Index(sorted(set(trace.processes["rank"].dropna())), dtype="int64", name="rank")
    totals = queues.assign(queues=1).groupby("rank")[["queues", *TOTALS]].sum()
    return totals.reindex(ranks, fill_value=0).reset_index()
